package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// cgroups returns the machine's cgroup in each hierarchy that systemd manages, the unified one
// first. Two systemds must not share a cgroup.
func (m *Machine) cgroups() []string {
	var dirs []string
	for _, root := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"} {
		if exists(filepath.Join(root, "cgroup.procs")) {
			dirs = append(dirs, filepath.Join(root, m.id()))
		}
	}
	return dirs
}

func (m *Machine) createCgroups() error {
	dirs := m.cgroups()
	for _, dir := range dirs {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	if len(dirs) == 0 || !exists(filepath.Join(dirs[0], "cgroup.kill")) {
		return errors.New("the lab needs Linux 5.14 or later, with cgroup v2 mounted")
	}
	return nil
}

// initPID returns the host's id for the machine's process 1, which lives in init.scope.
func (m *Machine) initPID() (int, error) {
	for _, dir := range m.cgroups() {
		for _, scope := range []string{"payload/init.scope", "payload"} {
			procs, _ := os.ReadFile(filepath.Join(dir, scope, "cgroup.procs"))
			for pid := range strings.FieldsSeq(string(procs)) {
				if isInit(pid) {
					return strconv.Atoi(pid)
				}
			}
		}
	}
	return 0, fmt.Errorf("machine %s is off", m.Name)
}

func isInit(pid string) bool {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	for line := range strings.Lines(string(status)) {
		if strings.HasPrefix(line, "NSpid:") {
			return strings.HasSuffix(line, "\t1\n")
		}
	}
	return false
}

// destroyCgroups kills whatever is in the machine's cgroups, and returns once they are gone.
func (m *Machine) destroyCgroups() error {
	return Retry(context.Background(), within(time.Minute), func() error {
		for _, dir := range m.cgroups() {
			if kill := filepath.Join(dir, "cgroup.kill"); exists(kill) {
				if err := os.WriteFile(kill, []byte("1"), 0); err != nil {
					return err
				}
			}
			if err := removeCgroupTree(dir); err != nil {
				return err
			}
		}
		return nil
	})
}

func removeCgroupTree(root string) error {
	var dirs []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
