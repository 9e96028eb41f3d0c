package lab

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

const (
	janitorVariable = "MUSTER_LAB_JANITOR"
	// keptFile marks a lab that stays up with no process to own it.
	keptFile = "kept"
	// ownerFile is locked for as long as the lab's creator or its janitor lives.
	ownerFile = "owner"
)

// janitor is a second copy of this program that waits for the first to end, then takes its lab
// down. Unlike a deferred call, it also covers SIGKILL, a panic and a test's timeout.
type janitor struct {
	cmd      *exec.Cmd
	lifeline io.WriteCloser
	lock     *os.File
}

// Any program that links this package can serve as its own janitor, test binaries included.
func init() {
	name := os.Getenv(janitorVariable)
	if name == "" {
		return
	}
	dismissal, _ := io.ReadAll(os.Stdin)
	l, err := Open(name)
	if err != nil || len(dismissal) > 0 {
		os.Exit(0)
	}
	if err := l.Down(); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func startJanitor(l *Lab) (*janitor, error) {
	lock, err := tryLock(l.path(ownerFile))
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("/proc/self/exe") //nolint:noctx // It must outlive every context.
	cmd.Args = []string{"muster-lab-janitor", l.name}
	cmd.Env = append(os.Environ(), janitorVariable+"="+l.name)
	cmd.ExtraFiles = []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Out of reach of the terminal's Ctrl-C.
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		lock.Close()
		return nil, fmt.Errorf("cannot start the janitor: %w", err)
	}
	return &janitor{cmd: cmd, lifeline: lifeline, lock: lock}, nil
}

func (l *Lab) dismissJanitor() {
	if l.janitor == nil {
		return
	}
	fmt.Fprintln(l.janitor.lifeline, "dismissed")
	l.janitor.lifeline.Close()
	_ = l.janitor.cmd.Wait()
	l.janitor.lock.Close()
	l.janitor = nil
}

// sweep takes down labs that lost both their creator and their janitor, as when the host restarts.
func sweep() {
	for _, name := range Names() {
		l := &Lab{name: name}
		lock, err := tryLock(l.path(ownerFile))
		if err != nil {
			continue
		}
		if !exists(l.path(keptFile)) {
			_ = l.Down() // What cannot go now is tried again by the next sweep.
		}
		lock.Close()
	}
}
