//go:build !unix

package daemon

import "syscall"

// Outside Unix, programs run as this process's user and nothing cleans up after a crash.
type (
	owner   struct{}
	janitor struct{}
)

func findOwner() (owner, error)             { return owner{}, nil }
func (owner) take(string) error             { return nil }
func (owner) attr() *syscall.SysProcAttr    { return nil }
func startJanitor(string) (*janitor, error) { return &janitor{}, nil }
func (*janitor) watch(int)                  {}
func (*janitor) forget()                    {}
func (*janitor) dismiss()                   {}
