//go:build purego

package shape

import "hash/maphash"

// hashText avoids maphash.Comparable, which allocates under this tag.
func hashText(sql string) uint64 { return maphash.String(seed, sql) }
