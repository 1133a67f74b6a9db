package shape_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/poolwatch/poolwatch/shape"
)

const secret = "zq7391"

func checkHidden(t *testing.T, d shape.Dialect, sql string) {
	t.Helper()
	if got := emitted(shape.Parse(d, sql)); strings.Contains(got, "zq") || strings.Contains(got, "7391") {
		t.Errorf("dialect %d: %q gives %q", d, sql, got)
	}
}

// In these, § stands for the secret. Unknown must hide every one.
var leakCases = map[shape.Dialect][]string{
	pg: {
		"select '§", "select $a$ § $b$", "select /* /* */ §", "select 7391zq, 1.7391e+7391, $1zq",
		"select 1 /* a */ § */", "select $a-b$ § $a-b$", "select '\xff§\xc3', 1 -- \xe2§",
		"select 1 where a = 'O'§' and b = 1", "select 1 where a = 'O'Brien § O'Neil'", "select 'it's § and it's'",
		"select 1 where a = 'x and b = '§'", "select 'x' from § '", `select "a from t where b = '§' and "c" = 1`,
		`select "a from t where b = '§"x'`, "select 'a\x00§'",
		`select 'a\' § '`, `select 'a\' § \' b'`, `select 'a\' from §', 'b\' §'`, // standard_conforming_strings = off
		"select E'a'\n'\\' § '", "select E'a' -- '\n'\\' § '", `select U&'§' uescape '!'`,
		"select j #> '{\n§}'", "select a ` '§' ` b", "select 1 -- a\r'\n§'",
	},
	mysql: {
		`select 'a\' § ', "b\" § ", "c"" § "`, "select 1 # §\n, 2 -- §\n, 3 --§", "select 1 -- a\r§",
		"select /*! '*/ § /*' */ 1", "select /*!50000 § */ 1", "select /* /* */ '*/ § '", "select 1 /* /* */ § */",
		"select 1 --'\n§'", `select 'C:\', ' § ', 'D:\'`, `select trim(both from "§")`, `select a from t where "§" = b`,
		`create user u identified with p as "§"`, `select a into outfile "§" from t`, "select $$'$$ § '",
	},
	sqlite: {
		`select "§", 'C:\', '§' from t where a in ("§") and b = "§"`, "select [a'] , ' § ', [b']",
		"select 1 /* §", `pragma key = "§"`, `attach "§" as b`, `insert into t select "§"`, `update t set a = "§"`,
		`create table t (a default "§")`, `select e'\', ' § ', '\'`, `select 1 from t join u on "§" = a, f("§")`,
	},
	unknown: {"select q'[it' § 's]'", "select 1 // §", `copy t from "§"`},
}

func TestNothingLeaks(t *testing.T) {
	for d, cases := range leakCases {
		for _, sql := range cases {
			sql = strings.ReplaceAll(sql, "§", secret)
			checkHidden(t, d, sql)
			checkHidden(t, unknown, sql)
		}
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// hostileText mixes the secret with whatever could end a string or a comment.
func hostileText(r *rand.Rand) string {
	var b strings.Builder
	for range r.IntN(7) {
		b.WriteString(pick(r, secret, " from "+secret+" ", "'", `"`, `\`, "$$", "$a", "$1", "--", "/*", "*/", "\n", "\r", "#", "`", "[", "]", "?", "é", ",", ")", ";"))
	}
	return b.String()
}

// quote writes text as one of d's string literals.
func quote(r *rand.Rand, d shape.Dialect, text string) string {
	doubled := func(q, s string) string { return q + strings.ReplaceAll(s, q, q+q) + q }
	escaped := func(q, s string) string { return q + strings.NewReplacer(`\`, `\\`, q, `\`+q).Replace(s) + q }
	slashes := strings.ReplaceAll(text, `\`, `\\`)
	switch d {
	case mysql:
		q := pick(r, "'", `"`)
		return pick(r, escaped(q, text), doubled(q, slashes))
	case sqlite:
		return doubled(pick(r, "'", `"`), text)
	}
	return pick(r, doubled("'", text), "E"+escaped("'", text), "e"+doubled("'", slashes), "U&"+doubled("'", slashes),
		"$tag$"+text+"$tag$", "E'' -- '\n"+escaped("'", text))
}

// gap returns whitespace or one of d's comments.
func gap(r *rand.Rand, d shape.Dialect) string {
	line := strings.NewReplacer("\n", "", "\r", "").Replace(hostileText(r)) + "\n"
	block := "/* " + strings.ReplaceAll(hostileText(r), "*", "") + " */"
	switch d {
	case pg:
		block = pick(r, block, "/*"+block+secret+"'*/")
	case mysql:
		block = pick(r, block, "#"+line)
	}
	return pick(r, " ", "\r\n\t", "-- "+line, block)
}

// generate writes one statement of a fixed shape, with a list of n values.
func generate(r *rand.Rand, d shape.Dialect, n int) string {
	var b strings.Builder
	parts := "select a , § from t where b = § and c in ( §" + strings.Repeat(" , §", n-1) + " ) limit 7391"
	for part := range strings.FieldsSeq(parts) {
		if part == "§" {
			b.WriteString(pick(r, quote(r, d, hostileText(r)), quote(r, d, hostileText(r)), "7391", "-7391.5e-3", "true"))
		} else {
			b.WriteString(pick(r, part, strings.ToUpper(part)))
		}
		b.WriteString(gap(r, d))
	}
	return b.String()
}

func TestGeneratedStatements(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		d, n := pick(r, pg, mysql, sqlite), 1+r.IntN(6)
		sql := generate(r, d, n)
		if s := shape.Parse(d, sql); s.Shape != "SELECT a, ? FROM t WHERE b = ? AND c IN (?) LIMIT ?" || s.ListLen != n {
			t.Fatalf("dialect %d: %q gives %q, a list of %d for %d", d, sql, s.Shape, s.ListLen, n)
		}
		for _, text := range []string{sql, sql[:r.IntN(len(sql))]} {
			checkHidden(t, d, text)
			checkHidden(t, unknown, text)
		}
		if t.Failed() {
			return
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range shapeCases {
		f.Add(c.sql)
	}
	for _, d := range dialects {
		for _, sql := range leakCases[d] {
			f.Add(sql)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range dialects {
			s := shape.Parse(d, text)
			if all := s.Shape + s.Summary + strings.Join(s.Reads, " ") + strings.Join(s.Writes, " "); len(s.Shape) > 2048 || !utf8.ValidString(all) {
				t.Errorf("dialect %d: %+v", d, s)
			}
		}
		r := rand.New(rand.NewPCG(uint64(len(text)), 0))
		for _, d := range dialects[1:] {
			if strings.Contains(text, "$tag") {
				break
			}
			sql := "select a from t where b = " + quote(r, d, secret+text+secret) + " and c"
			if got := shape.Parse(d, sql).Shape; got != "SELECT a FROM t WHERE b = ? AND c" {
				t.Errorf("dialect %d: %q gives %q", d, sql, got)
			}
			checkHidden(t, unknown, sql)
		}
	})
}

// Random runs of tokens reach states of the parser that no valid statement does.
func TestTokenSoup(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	tokens := strings.Fields(`( ( ) ) [ ] , , , ; . :: - + = < ? $1 7391 'zq' a "b" in in values values array row null default
		select with recursive as from join using on where insert into update set delete copy to table limit offset create`)
	for range 30000 {
		var b strings.Builder
		for range r.IntN(24) {
			b.WriteString(pick(r, tokens...) + " ")
		}
		checkHidden(t, pick(r, pg, mysql, unknown), b.String())
	}
}
