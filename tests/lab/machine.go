package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Machine is a container, or a [VM], that runs systemd. Its name is its hostname.
type Machine struct {
	Name    string     `json:"-"`
	Address netip.Addr `json:"address"`
	Image   Image      `json:"image"`
	Traits  []Trait    `json:"traits"`
	lab     *Lab
}

// NewMachine makes a machine and boots it. Juju does not know it until [Lab.Enlist].
func (l *Lab) NewMachine(ctx context.Context, name string, image Image, traits ...Trait) (*Machine, error) {
	if err := checkName("machine", name); err != nil {
		return nil, err
	}
	m := &Machine{Name: name, Image: image, Traits: traits, lab: l}
	err := os.Mkdir(m.path(), 0o755)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cannot make machine %s: it exists", name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make machine %s: %w", name, err)
	}
	if err := m.assemble(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot make machine %s: %w", name, err), m.Remove())
	}
	return m, nil
}

func (m *Machine) assemble(ctx context.Context) (err error) {
	m.Address, err = m.lab.claimAddress()
	if err != nil {
		return err
	}
	if err := errors.Join(
		writeRecord(m.path("machine.json"), m),
		os.Mkdir(m.path("root"), 0o755),
		os.MkdirAll(m.path("disk/etc"), 0o755),
		os.WriteFile(m.path("disk/etc/hostname"), []byte(m.Name+"\n"), 0o644),
		os.WriteFile(m.path("disk/etc/hosts"), fmt.Appendf(nil, "127.0.0.1 localhost\n%s %s\n", m.Address, m.Name), 0o644),
		// A strict umask must not lock the machine's own users out.
		os.Chmod(m.path("disk"), 0o755),
		os.Chmod(m.path("disk/etc"), 0o755),
		os.Chmod(m.path("disk/etc/hosts"), 0o644),
		m.plugIn(ctx),
	); err != nil {
		return err
	}
	if m.is(VM) {
		if err := m.makeGuestDisk(ctx); err != nil {
			return err
		}
	}
	return m.Boot(ctx)
}

// Machine returns the machine of that name.
func (l *Lab) Machine(name string) (*Machine, error) {
	if err := checkName("machine", name); err != nil {
		return nil, err
	}
	m := &Machine{Name: name, lab: l}
	if !exists(m.path()) {
		return nil, fmt.Errorf("cannot find machine %s in lab %s", name, l.name)
	}
	m.load()
	return m, nil
}

// Machines returns the lab's machines, by name.
func (l *Lab) Machines() []*Machine {
	var machines []*Machine
	for _, name := range subdirectories(l.path("machines")) {
		m := &Machine{Name: name, lab: l}
		m.load()
		machines = append(machines, m)
	}
	return machines
}

func (m *Machine) load() { readRecord(m.path("machine.json"), m) }

// launch runs in a mount namespace of its own, so the disk is unmounted when the machine stops.
// "volatile" skips every fsync; a container's power cut kills processes and loses no written data.
// A time namespace starts the machine's uptime at zero, which is how Slurm notices a reboot.
const launch = `
layers=$1 cgroups=$2
shift 2
for cgroup in $cgroups; do echo $$ >"$cgroup/cgroup.procs"; done
umask 022
rm -rf work
mkdir -p work /run/systemd/nspawn
mount -t tmpfs tmpfs /run/systemd/nspawn
mount -t overlay overlay -o "lowerdir=$layers,upperdir=$PWD/disk,workdir=$PWD/work,index=off,volatile" root
exec unshare --fork --time --boottime="-$(cut -d . -f 1 /proc/uptime)" systemd-nspawn "$@"
`

// firmwareTime is the least that a reboot takes. Slurm counts in seconds, and would miss a quicker one.
const firmwareTime = 3 * time.Second

// Boot starts a machine that is off, with the disk that it had, and waits until ssh is up.
func (m *Machine) Boot(ctx context.Context) error {
	if m.Running() {
		return fmt.Errorf("cannot boot %s: it is running", m.Name)
	}
	if exists(m.path("console.log")) {
		time.Sleep(firmwareTime)
	}
	err := m.start(ctx)
	if err == nil {
		err = Retry(ctx, within(5*time.Minute), func() error {
			if !m.Running() {
				return errors.New("systemd has not started")
			}
			conn, err := m.Dial(ctx, netip.AddrPortFrom(m.Address, 22))
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	if err != nil {
		console, _ := os.ReadFile(m.path("console.log"))
		return errors.Join(fmt.Errorf("cannot boot %s: %w\n%s", m.Name, err, Tail(string(console), 20)), m.PowerOff())
	}
	return nil
}

func (m *Machine) start(ctx context.Context) error {
	layers, err := m.imageLayers()
	if err != nil {
		return err
	}
	// A machine that shut itself down has left its cgroups.
	if err := errors.Join(m.destroyCgroups(), m.createCgroups(), m.setLink(ctx, "up")); err != nil {
		return err
	}
	console, err := os.Create(m.path("console.log"))
	if err != nil {
		return err
	}
	defer console.Close()

	cgroups := ""
	for _, dir := range m.cgroups() {
		cgroups += " " + dir
	}
	options := []string{
		"--quiet", "--boot", "--directory=root", "--machine=" + m.id(), "--hostname=" + m.Name,
		"--register=no", "--keep-unit", "--resolv-conf=off", "--timezone=off", "--link-journal=no",
		"--network-namespace-path=" + namespacePath(m.id()),
		"--bind=" + m.lab.HostPath(Shared) + ":" + Shared, "--bind=" + m.lab.HostPath(Home) + ":" + Home,
		"--bind-ro=" + m.lab.Platform.Juju.dir() + ":" + jujuPrograms,
	}
	if m.Name == ControllerMachine {
		// MongoDB locks the memory that holds its keys.
		options = append(options, "--capability=CAP_IPC_LOCK")
	}
	if m.is(VM) {
		layers = hypervisorLayers()
		options = append(options, m.hypervisorOptions()...)
	}
	//nolint:noctx // The machine outlives the call.
	cmd := exec.Command("unshare", append([]string{"--mount", "sh", "-euc", launch, "launch", layers, cgroups}, options...)...)
	cmd.Dir = m.path()
	cmd.Stdout = console
	cmd.Stderr = console
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// Running reports whether the machine is on.
func (m *Machine) Running() bool {
	_, err := m.initPID()
	return err == nil
}

// PowerOff cuts the machine's power: every process is killed at once, and no peer is told.
func (m *Machine) PowerOff() error {
	// The link goes first, or the kernel would close each connection politely. A half-made machine has none.
	_ = m.setLink(context.Background(), "down")
	if err := m.destroyCgroups(); err != nil {
		return fmt.Errorf("cannot power off %s: %w", m.Name, err)
	}
	return nil
}

// Remove powers the machine off and deletes it. Juju is not told.
func (m *Machine) Remove() error {
	if err := m.PowerOff(); err != nil {
		return err
	}
	err := deleteNamespace(m.id())
	if err == nil {
		err = os.RemoveAll(m.path())
	}
	if err != nil {
		return fmt.Errorf("cannot remove %s: %w", m.Name, err)
	}
	return nil
}

// id names the machine's network namespace and cgroups.
func (m *Machine) id() string { return m.lab.hub() + "." + m.Name }

func (m *Machine) path(elements ...string) string {
	return filepath.Join(append([]string{m.lab.path("machines", m.Name)}, elements...)...)
}
