package instrument

import (
	"cmp"
	"database/sql/driver"
	"hash/maphash"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/poolwatch/poolwatch/shape"
)

// maxHashed bounds the arguments, fields and bytes that go into a key.
const maxHashed = 64

var seed = maphash.MakeSeed()

// readArgs takes what the rules need from the arguments, while they are still
// the caller's to read. It never runs the application's code, such as a Valuer.
func (call *Call) readArgs(args []driver.NamedValue) {
	s := call.Statement
	call.Items, call.Offset = s.ListLen, s.Offset
	if s.Traits.Has(shape.HasArray | shape.HasOffset) {
		call.readSizes(args)
	}
	key := s.KeyHash
	if keyedByAll(s) {
		for i := range min(len(args), maxHashed) {
			key = mix(key, hashArg(args[i].Value))
		}
	} else if s.Traits.Has(shape.HasWhere) {
		for _, n := range &s.KeyArgs {
			if n == 0 {
				break
			}
			if int(n) <= len(args) {
				key = mix(key, hashArg(args[n-1].Value))
			}
		}
	}
	call.Key = max(key, 1)
}

func (call *Call) readSizes(args []driver.NamedValue) {
	s := call.Statement
	if s.Traits.Has(shape.HasArray) {
		call.Items = max(call.Items, arrayLen(args))
	}
	if n := s.OffsetArg; n > 0 && n <= len(args) {
		call.Offset = max(call.Offset, asInt(args[n-1].Value))
	}
}

// keyedByAll reports whether every argument says which rows are meant: there is
// no condition, or a query has only ones like ILIKE.
func keyedByAll(s *shape.Statement) bool {
	if !s.Traits.Has(shape.HasWhere) {
		return s.ListLen <= 1 && !s.Traits.Has(shape.HasOffset|shape.HasArray)
	}
	return s.KeyArgs[0] == 0 && s.KeyHash == 0 && s.ListLen == 0 && s.Operation == shape.Select &&
		!s.Traits.Has(shape.HasOffset|shape.HasArray|shape.HasRange)
}

// arrayLen returns the length of the longest slice. An array that comes as text
// or in a type of its own counts as long.
func arrayLen(args []driver.NamedValue) (n int) {
	for i := range min(len(args), maxHashed) {
		v := reflect.Indirect(reflect.ValueOf(args[i].Value))
		if v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8 {
			n = max(n, v.Len())
		}
	}
	return cmp.Or(n, math.MaxInt)
}

func asInt(arg any) int64 {
	switch v := reflect.Indirect(reflect.ValueOf(arg)); {
	case !v.IsValid():
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(min(v.Uint(), math.MaxInt64))
	case v.CanFloat():
		return int64(min(v.Float(), math.MaxInt64/2))
	case v.Kind() == reflect.String:
		n, _ := strconv.ParseInt(v.String(), 10, 64)
		return n
	}
	return 0
}

func mix(h, v uint64) uint64 { return (h<<7 | h>>57 ^ v) * 0x9E3779B97F4A7C15 }

func hashArg(arg any) uint64 {
	switch v := arg.(type) {
	case int:
		return uint64(v)
	case int64:
		return uint64(v)
	case string:
		return hashString(v)
	case time.Time:
		return 0 // a poll passes the present time
	}
	v := reflect.ValueOf(arg)
	if v.Kind() == reflect.Pointer && v.Type().Elem().Kind() != reflect.Struct {
		v = v.Elem() // a struct behind a pointer may have a lock of its own
	}
	return hashValue(v)
}

func hashString(s string) uint64 { return maphash.String(seed, s[:min(len(s), 16*maxHashed)]) }

func hashValue(v reflect.Value) (h uint64) {
	switch kind := v.Kind(); {
	case !v.IsValid():
	case v.CanInt():
		h = uint64(v.Int())
	case v.CanUint():
		h = v.Uint()
	case v.CanFloat():
		h = math.Float64bits(v.Float())
	case kind == reflect.Bool && v.Bool():
		h = 1
	case kind == reflect.String:
		h = hashString(v.String())
	case kind == reflect.Array, kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		for i := range min(v.Len(), maxHashed) {
			h = mix(h, hashValue(v.Index(i)))
		}
	case kind == reflect.Struct:
		for i := range min(v.NumField(), maxHashed) {
			h = mix(h, hashValue(v.Field(i)))
		}
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
		h = uint64(v.Pointer())
	}
	return h
}
