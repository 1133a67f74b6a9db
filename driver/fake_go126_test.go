//go:build !go1.27

package driver_test

// hasScanner adds nothing: rows cannot scan their own columns before Go 1.27.
type hasScanner any
