package budget

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// A field is one field of Budget, with its key in a file.
type field struct{ name, key string }

var fields = func() (all []field) {
	for f := range reflect.TypeFor[Budget]().Fields() {
		all = append(all, field{f.Name, f.Tag.Get("key")})
	}
	return all
}()

// value returns the settable field of that name.
func (b *Budget) value(name string) reflect.Value {
	return reflect.ValueOf(b).Elem().FieldByName(name)
}

// parse sets the field from text. Its errors never quote the text, which may
// be a secret that was put in the wrong place.
func (f field) parse(b *Budget, text string) (err error) {
	text = strings.TrimSpace(text)
	switch p := b.value(f.name).Addr().Interface().(type) {
	case *int:
		if *p, err = strconv.Atoi(text); errors.Is(err, strconv.ErrRange) {
			return errors.New("is out of range")
		} else if err != nil {
			return errors.New("must be a whole number in plain digits, such as 25")
		}
	case *time.Duration:
		if *p, err = time.ParseDuration(text); err != nil {
			return errors.New("must be a duration with a unit (ms, s, m or h, in lower case), such as 500ms or 1.5s")
		}
	case *Pooler:
		if *p = Pooler(strings.ToLower(text)); !p.valid() {
			return errors.New("must be none, session or transaction")
		}
	}
	return nil
}

func (p Pooler) valid() bool {
	return p == "" || p == PoolerNone || p == PoolerSession || p == PoolerTransaction
}
