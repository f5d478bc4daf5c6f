package main

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// A pid is a process as Linux's /proc shows it. Elsewhere, or once it has ended, it counts for nothing.
type pid string

func (p pid) file(name string) string {
	text, _ := os.ReadFile(filepath.Join("/proc", string(p), name))
	return string(text)
}

func (p pid) children() (children []pid) {
	threads, _ := os.ReadDir(filepath.Join("/proc", string(p), "task"))
	for _, thread := range threads {
		for child := range strings.FieldsSeq(p.file("task/" + thread.Name() + "/children")) {
			children = append(children, pid(child))
		}
	}
	return children
}

// sum adds up a measure of the process and of all below it.
func (p pid) sum(measure func(pid) int) int {
	total := measure(p)
	for _, child := range p.children() {
		total += child.sum(measure)
	}
	return total
}

// kiB is the proportional set size.
func (p pid) kiB() int {
	_, size, _ := strings.Cut(p.file("smaps_rollup"), "\nPss:")
	size, _, _ = strings.Cut(size, "kB")
	n, _ := strconv.Atoi(strings.TrimSpace(size))
	return n
}

// ticks is the time spent in the process and in the kernel for it.
func (p pid) ticks() int {
	const userField = 11 // counted from the end of the command's name
	stat := p.file("stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < userField+2 {
		return 0
	}
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[userField+1])
	return user + system
}

func (p *process) pid() pid { return pid(strconv.Itoa(p.cmd.Process.Pid)) }

// cpuTime includes the engine's.
func (p *process) cpuTime() time.Duration { return time.Duration(p.pid().sum(pid.ticks)) * clockTick }

// awaitRest keeps out of the measurements what a server does once it has started, such as calibrating its contracts.
func (p *process) awaitRest(ctx context.Context) {
	const window, resting = 3 * time.Second, 100 * time.Millisecond
	for spent := -window; p.cpuTime()-spent > resting && ctx.Err() == nil; time.Sleep(window) {
		spent = p.cpuTime()
	}
}
