package detect

import (
	"sync"
	"time"
)

// maxQueued bounds the findings that wait for a slow handler.
const maxQueued = 1024

// queue runs the application's handlers in order, away from any query. Its
// goroutine ends when it is empty.
type queue struct {
	mu      sync.Mutex
	jobs    []func()
	running bool
}

// push reports false if the queue is full.
func (q *queue) push(job func()) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.jobs) >= maxQueued {
		return false
	}
	q.jobs = append(q.jobs, job)
	if !q.running {
		q.running = true
		go q.run()
	}
	return true
}

func (q *queue) run() {
	drained := false
	defer func() {
		// A handler that panics, or ends its goroutine, loses only its own finding.
		if _ = recover(); !drained {
			go q.run()
		}
	}()
	for job := q.pop(); job != nil; job = q.pop() {
		job()
	}
	drained = true
}

func (q *queue) pop() (job func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.jobs) == 0 {
		q.jobs, q.running = nil, false
		return nil
	}
	job, q.jobs[0] = q.jobs[0], nil
	q.jobs = q.jobs[1:]
	return job
}

// flush waits until the queue is empty or the deadline has passed.
func (q *queue) flush(deadline time.Time) {
	for q.busy() && time.Now().Before(deadline) {
		time.Sleep(200 * time.Microsecond)
	}
}

func (q *queue) busy() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running
}
