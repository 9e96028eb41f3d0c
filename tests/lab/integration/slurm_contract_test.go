//go:build lab

package integration

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
	"github.com/muster-hpc/muster/tests/slurmcontract"
)

func TestSlurmKeepsTheContract(t *testing.T) {
	t.Parallel()
	slurmcontract.Run(t, func(t *testing.T) slurmcontract.Site {
		// These parts of the contract wait for several of Slurm's timers.
		withAccounts := strings.HasSuffix(t.Name(), "/"+slurmcontract.AccountsPart)
		if withAccounts || strings.HasSuffix(t.Name(), "/state") {
			notInCI(t)
		}
		machines := suite.NewMachines(t, lab.Slurm, 3)
		key := strings.Repeat(rand.Text(), 40)
		for _, machine := range machines {
			machine.WriteFile("/etc/slurm/slurm.key", key, 0o600)
			machine.Run("chown", "slurm:slurm", "/etc/slurm/slurm.key")
			machine.WriteFile("/etc/default/slurmd", `SLURMD_OPTIONS="--conf-server `+machines[0].Address+`:6817"`+"\n", 0o644)
		}
		version, err := slurm.ParseVersion(machines[0].Run("slurmd", "-V"))
		require.NoError(t, err)
		if version.CanDisableCgroups() {
			machines[0].WriteFile("/etc/slurm/cgroup.conf", "CgroupPlugin=disabled\n", 0o644)
		}
		machines[0].WriteFile("/etc/slurm/plugstack.conf", "", 0o644)
		machines[0].Run("sh", "-c", `mount -t tmpfs -o "size=64M,uid=$(id -u slurm),mode=0700" state `+slurmcontract.StateDir)
		if withAccounts {
			addContractUsers(machines)
			startContractDatabase(machines[0])
		}
		return slurmcontract.Site{
			Controller: slurmMachine{machines[0].Lab},
			Workers:    [2]slurmcontract.Machine{slurmMachine{machines[1].Lab}, slurmMachine{machines[2].Lab}},
			Clock:      host.Local().Clock,
		}
	})
}

func addContractUsers(machines []*labtest.Machine) {
	for _, machine := range machines {
		for i, user := range slurmcontract.Users {
			machine.Run("useradd", "--uid", fmt.Sprint(3000+i), user)
		}
	}
}

func startContractDatabase(machine *labtest.Machine) {
	machine.Run("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-y", "--no-install-recommends", "install", "slurmdbd", "mariadb-server")
	machine.Run("systemctl", "start", "mariadb")
	machine.Run("mysql", "-e", "CREATE DATABASE slurm_acct_db; CREATE USER slurm@localhost IDENTIFIED BY 'contract'; GRANT ALL ON slurm_acct_db.* TO slurm@localhost")
	const conf = "AuthType=auth/slurm\nDbdHost=localhost\nSlurmUser=slurm\nStorageType=accounting_storage/mysql\nStorageUser=slurm\nStoragePass=contract\n"
	machine.WriteFile("/etc/slurm/slurmdbd.conf", conf, 0o600)
	machine.Run("chown", "slurm:slurm", "/etc/slurm/slurmdbd.conf")
	machine.Run("systemctl", "restart", "slurmdbd")
	machine.Run("timeout", "120", "bash", "-c", "until : </dev/tcp/127.0.0.1/6819; do sleep 1; done 2>/dev/null")
}

// slurmMachine is a lab machine whose Slurm is run by hand.
type slurmMachine struct{ machine *lab.Machine }

func (m slurmMachine) Hostname() string { return m.machine.Name }
func (m slurmMachine) Address() string  { return m.machine.Address.String() }
func (m slurmMachine) PowerOff() error  { return m.machine.PowerOff() }

func (m slurmMachine) Start(daemon string) error { return m.systemctl("restart", daemon) }
func (m slurmMachine) Stop(daemon string) error  { return m.systemctl("stop", daemon) }

func (m slurmMachine) Kill(daemon string) error { return m.systemctl("kill", "--signal=KILL", daemon) }

func (m slurmMachine) systemctl(args ...string) error {
	_, err := m.machine.Run(context.Background(), append([]string{"systemctl"}, args...)...)
	return err
}

func (m slurmMachine) ReadFile(path string) ([]byte, error) {
	return host.Host{Runner: m}.Run(context.Background(), host.Command{Name: "cat", Args: []string{path}})
}

// SetFreeBytes resizes the tmpfs that holds the state.
func (m slurmMachine) SetFreeBytes(free int64) error {
	const script = `mount -o "remount,size=$(($(df --output=used -B1 "$1" | tail -n 1) + $2))" "$1"`
	_, err := m.machine.Run(context.Background(), "sh", "-c", script, "sh", slurmcontract.StateDir, fmt.Sprint(free))
	return err
}

func (m slurmMachine) WriteFile(path, content string) error {
	return m.machine.WriteFile(context.Background(), path, []byte(content), 0o644)
}

func (m slurmMachine) Run(ctx context.Context, cmd host.Command) (host.Output, error) {
	ctx, cancel := context.WithTimeout(ctx, labtest.Timeout)
	defer cancel()
	process := m.machine.Command(ctx, slices.Concat(cmd.Env, []string{cmd.Name}, cmd.Args)...)
	var stdout, stderr bytes.Buffer
	process.Stdin = bytes.NewReader(cmd.Stdin)
	process.Stdout = &stdout
	process.Stderr = &stderr
	if err := process.Run(); process.ProcessState == nil || ctx.Err() != nil {
		return host.Output{}, fmt.Errorf("cannot run %s: %w", cmd.Name, err)
	}
	return host.Output{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), ExitCode: process.ProcessState.ExitCode()}, nil
}
