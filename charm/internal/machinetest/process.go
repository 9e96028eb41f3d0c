package machinetest

import (
	"fmt"
	"strconv"
)

// Process is an entry of /proc.
type Process struct {
	PID, Parent, Group int
	Name               string
}

// StartProcess shows a process in /proc, until the returned function is called.
func (m *Machine) StartProcess(p Process) (end func()) {
	dir := "/proc/" + strconv.Itoa(p.PID)
	m.write(dir+"/status", fmt.Sprintf("Name:\t%s\nPid:\t%d\nPPid:\t%d\nNSpgid:\t%d\n", p.Name, p.PID, p.Parent, p.Group))
	return func() { _ = m.FS.RemoveAll(dir) }
}
