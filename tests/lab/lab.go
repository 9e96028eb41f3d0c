package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Lab is a named set of machines on one network. Its state is on disk, so several processes may
// use one lab, and several labs may run side by side.
type Lab struct {
	Platform Platform
	name     string
	janitor  *janitor
}

const platformFile = "platform.json"

// The length keeps a machine's full name within systemd's limit of 64.
var namePattern = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,22}[a-z0-9])?$`)

func checkName(kind, name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("cannot use %q as a %s name: use up to 24 lower-case letters, digits and inner hyphens, starting with a letter", name, kind)
	}
	return nil
}

// ErrNotUp is returned by [Open] for a lab that does not exist.
var ErrNotUp = errors.New("it is not up")

// Create makes a lab with no machines. It is taken down when this process ends, however that
// happens, unless [Lab.Keep] is called.
func Create(ctx context.Context, name string, platform Platform) (*Lab, error) {
	if err := errors.Join(requireRoot(), checkName("lab", name)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(stateRoot, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create lab %s: %w", name, err)
	}
	// The lock keeps another process's sweep off this lab until it has its janitor.
	lock, err := waitLock(ctx, filepath.Join(stateRoot, ".lock"))
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	sweep()

	l := &Lab{name: name, Platform: platform}
	err = os.Mkdir(l.path(), 0o755)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cannot create lab %s: it exists; take it down first", name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot create lab %s: %w", name, err)
	}
	if err := l.setUp(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot create lab %s: %w", name, err), l.Down())
	}
	return l, nil
}

func (l *Lab) setUp(ctx context.Context) (err error) {
	l.janitor, err = startJanitor(l)
	if err != nil {
		return err
	}
	for _, dir := range []string{"machines", "addresses", "shared", "shared/bin", "home"} {
		if err := os.Mkdir(l.path(dir), 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		writeRecord(l.path(platformFile), l.Platform),
		os.Chmod(l.path("shared"), 0o777|fs.ModeSticky),
		os.Chmod(l.path("shared/bin"), 0o755),
		os.Chown(l.path("home"), UserID, UserID),
		l.createNetwork(ctx),
	)
}

// Open returns a lab that is already up.
func Open(name string) (*Lab, error) {
	if err := errors.Join(requireRoot(), checkName("lab", name)); err != nil {
		return nil, err
	}
	l := &Lab{name: name}
	if !exists(l.path()) {
		return nil, fmt.Errorf("cannot open lab %s: %w", name, ErrNotUp)
	}
	readRecord(l.path(platformFile), &l.Platform)
	return l, nil
}

// Names lists the labs on this host.
func Names() []string { return subdirectories(stateRoot) }

// Name returns the lab's name.
func (l *Lab) Name() string { return l.name }

// Keep lets the lab outlive this process, until [Lab.Down].
func (l *Lab) Keep() error {
	if err := os.WriteFile(l.path(keptFile), nil, 0o644); err != nil {
		return fmt.Errorf("cannot keep lab %s: %w", l.name, err)
	}
	l.dismissJanitor()
	return nil
}

// Down ends the lab's processes and deletes its machines, network and files.
func (l *Lab) Down() error {
	var errs []error
	for _, machine := range l.Machines() {
		errs = append(errs, machine.Remove())
	}
	// The directory goes last: while it is there, a later Down finds what is left.
	err := errors.Join(append(errs, deleteNamespace(l.hub()), l.unmountVolumes())...)
	if err == nil {
		err = os.RemoveAll(l.path())
	}
	if err != nil {
		return fmt.Errorf("cannot take down lab %s: %w", l.name, err)
	}
	l.dismissJanitor()
	return nil
}

// HostPath returns where the host sees a path under [Shared] or [Home], or "" for any other path.
func (l *Lab) HostPath(path string) string {
	for inside, dir := range map[string]string{Shared: "shared", Home: "home"} {
		if rest, ok := strings.CutPrefix(filepath.Clean(path)+"/", inside+"/"); ok {
			return l.path(dir, rest)
		}
	}
	return ""
}

func (l *Lab) path(elements ...string) string {
	return filepath.Join(append([]string{stateRoot, l.name}, elements...)...)
}

func subdirectories(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && namePattern.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func writeRecord(path string, value any) error {
	record, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, record, 0o644)
}

// readRecord ignores a missing record, since a half-made lab or machine must still be removable.
func readRecord(path string, value any) {
	if record, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(record, value)
	}
}
