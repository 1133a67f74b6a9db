//go:build !unix

package main

func benchIdle(r *report) error {
	r.printf("\nIdle CPU time is measured only on Unix.\n")
	return nil
}
