package budget

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// MaxFileSize is the size in bytes of the largest file that [Read] accepts.
const MaxFileSize = 256 << 10

// EnvPrefix starts the name of each variable that [Budget.WithEnv] reads.
const EnvPrefix = "POOLWATCH_BUDGET_"

// maxProblems caps the problems in one error, for a file that is no budget at all.
const maxProblems = 20

var (
	// A key is quoted in an error only if it looks like one, and so not like a secret.
	keyLike = regexp.MustCompile(`^[\pL\pN_ .<-]{1,64}$`)
	// The parser quotes the input only when it names an anchor.
	quotedAnchor = regexp.MustCompile(`anchor '.*'`)
	leadingTab   = regexp.MustCompile(`(?m)^\x{FEFF}? *\t`)
	separators   = strings.NewReplacer("_", "", "-", "", " ", "", ".", "", "\uFEFF", "")
)

// Load reads the YAML or JSON file at path, as [Read] does.
func Load(path string) (Budget, error) {
	f, err := os.Open(path)
	if err != nil {
		return Budget{}, fmt.Errorf("budget: %w", err)
	}
	defer f.Close()
	return Read(f)
}

// Read decodes one YAML or JSON mapping with snake_case keys, such as
// pool_size. Its error names each bad key with its line, and never quotes a
// value. It does not validate the plan, which the environment may yet complete.
func Read(r io.Reader) (Budget, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return Budget{}, fmt.Errorf("budget: %w", err)
	}
	if len(data) > MaxFileSize {
		return Budget{}, fmt.Errorf("budget: the file is larger than the limit of %d KiB", MaxFileSize>>10)
	}
	root, err := onlyMapping(data)
	if err != nil {
		return Budget{}, fmt.Errorf("budget: %w", err)
	}
	var b Budget
	var problems []error
	seen := map[string]int{}
	for i := 0; i < len(root.Content) && len(problems) < maxProblems; i += 2 {
		key, value := root.Content[i], root.Content[i+1]
		if err := b.setNode(key, value, seen); err != nil {
			problems = append(problems, fmt.Errorf("budget: line %d: %w", key.Line, err))
		}
	}
	return b.unless(problems)
}

func onlyMapping(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(data, err)
		}
		switch node := doc.Content[0]; {
		case node.ShortTag() == "!!null": // a stray "---"
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts; a file holds one budget", doc.Line)
		case node.Kind != yaml.MappingNode:
			return nil, fmt.Errorf(`line %d: expected keys with values, such as "pool_size: 25"`, node.Line)
		default:
			root = node
		}
	}
	if root == nil {
		return nil, errors.New("the file is empty")
	}
	return root, nil
}

// syntaxError adds the likely cause where the parser's words would not lead to it.
func syntaxError(data []byte, err error) error {
	cause := quotedAnchor.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "anchor")
	for _, slip := range [][2]string{
		{"\x00", "NUL bytes: save it as UTF-8, or as UTF-16 with a byte order mark"},
		{"\u00a0", "a no-break space"},
		{"```", "a Markdown fence"},
		{"// ", "a // comment, where only # starts one"},
	} {
		// In UTF-16 that has its mark, NUL bytes are normal and no slip matches.
		if utf8.Valid(data) && bytes.Contains(data, []byte(slip[0])) {
			return fmt.Errorf("not YAML or JSON: %s (the file has %s)", cause, slip[1])
		}
	}
	// Inside JSON a tab may start a line, so the parser's words must fit too.
	if strings.Contains(cause, "cannot start any token") && leadingTab.Match(data) {
		cause += " (the file has a line that starts with a tab)"
	}
	return errors.New("not YAML or JSON: " + cause)
}

func (b *Budget) setNode(key, value *yaml.Node, seen map[string]int) error {
	f, err := findField(key.Value, "key", func(f field) string { return f.key })
	if err != nil {
		return err
	}
	if line, ok := seen[f.key]; ok {
		return fmt.Errorf("duplicate key %s, already set on line %d", f.key, line)
	}
	seen[f.key] = key.Line
	if value.Alias != nil {
		value = value.Alias
	}
	switch {
	case value.Kind != yaml.ScalarNode:
		return fmt.Errorf("%s must be one value, not a list or mapping", f.key)
	case value.ShortTag() == "!!null":
		return fmt.Errorf("%s has no value; give it one or remove the key", f.key)
	}
	if err := f.parse(b, value.Value); err != nil {
		return fmt.Errorf("%s %w", f.key, err)
	}
	return nil
}

// WithEnv returns b with the fields that environ sets, in the form of
// [os.Environ]. A variable's name is [EnvPrefix] and the key in upper case, as
// in POOLWATCH_BUDGET_POOL_SIZE. An empty variable counts as not set, and an
// unknown one with that prefix is an error.
func (b Budget) WithEnv(environ []string) (Budget, error) {
	var problems []error
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		if text == "" || !strings.HasPrefix(strings.ToUpper(name), EnvPrefix) {
			continue
		}
		f, err := findField(name, "variable", func(f field) string { return EnvPrefix + strings.ToUpper(f.key) })
		if err != nil {
			problems = append(problems, fmt.Errorf("budget: %w", err))
		} else if err := f.parse(&b, text); err != nil {
			problems = append(problems, fmt.Errorf("budget: %s %w", name, err))
		}
	}
	return b.unless(problems)
}

func (b Budget) unless(problems []error) (Budget, error) {
	if len(problems) > 0 {
		return Budget{}, errors.Join(problems...)
	}
	return b, nil
}

// findField returns the field that is spelled name, or an error that gives
// the right spelling.
func findField(name, noun string, spell func(field) string) (field, error) {
	known := make([]string, len(fields))
	for i, f := range fields {
		known[i] = spell(f)
		if name == known[i] {
			return f, nil
		}
		if strings.EqualFold(separators.Replace(name), separators.Replace(known[i])) {
			return field{}, fmt.Errorf("unknown %s %q: write it as %s", noun, name, known[i])
		}
	}
	shown := "(not shown, as it does not look like a name)"
	if keyLike.MatchString(name) {
		shown = fmt.Sprintf("%q", name)
	}
	return field{}, fmt.Errorf("unknown %s %s: use one of %s", noun, shown, strings.Join(known, ", "))
}
