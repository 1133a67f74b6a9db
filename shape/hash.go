//go:build !purego

package shape

import "hash/maphash"

// hashText is three times as fast as maphash.String on long text.
func hashText(sql string) uint64 { return maphash.Comparable(seed, sql) }
