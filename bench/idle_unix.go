//go:build unix

package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/poolwatch/poolwatch/exporters/poolpage"
)

func cpuTime() (time.Duration, error) {
	var u syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), err
}

func benchIdle(r *report) error {
	fleet, err := openFleet(100)
	if err != nil {
		return err
	}
	defer closeAll(fleet...)
	page := poolpage.Handler()
	defer runtime.KeepAlive(page)
	debug.FreeOSMemory() // or the runtime would do it during the measurement
	time.Sleep(r.budget / 2)

	span := 10 * r.budget
	before, err := cpuTime()
	if err != nil {
		return err
	}
	time.Sleep(span)
	after, err := cpuTime()
	share := 100 * float64(after-before) / float64(span)
	r.table("An idle process with the live page mounted. The target is 0.1%.", "Pools", "Share of a core")
	r.row(fmt.Sprint(len(fleet)), verdict(fmt.Sprintf("%.3f%%", share), share <= 0.1))
	return err
}
