//go:build lab

package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestLabMachines(t *testing.T) {
	t.Parallel()
	machines := suite.NewMachines(t, lab.Bare, 2)
	a := machines[0]
	b := machines[1]

	assert.Equal(t, "10.77.0.0/16 dev eth0 proto kernel scope link src "+a.Address, strings.TrimSpace(a.Run("ip", "route")), "no route leads out")
	assert.Equal(t, b.Hostname+"\n", a.Run("ssh", "ubuntu@"+b.Address, "hostname"))

	a.RunAsUser("touch", a.Hostname)
	assert.Equal(t, fmt.Sprintln(lab.User, lab.UserID), b.RunAsUser("stat", "--format=%U %u", a.Hostname), "the home is shared")

	a.WriteFile("/etc/new/file", "it's $HOME\n", 0o600)
	a.Run("systemd-run", "--unit=sleeper", "sleep", "infinity")
	a.PowerOff()
	_, err := a.Try("true")
	require.ErrorContains(t, err, "is off")
	a.Boot()
	assert.Equal(t, "it's $HOME\n", a.ReadFile("/etc/new/file"), "the disk outlasts a power cut")
	_, err = a.Try("pgrep", "--exact", "sleep")
	assert.Error(t, err, "processes do not")
	_, err = b.Try("test", "-e", "/etc/new/file")
	assert.Error(t, err, "each machine has its own disk")

	ctx, cancel := context.WithCancel(t.Context())
	cmd := a.Lab.UserCommand(ctx, "sleep", "infinity")
	require.NoError(t, cmd.Start())
	sleeping := func() bool {
		_, err := a.Try("pgrep", "--exact", "sleep")
		return err == nil
	}
	labtest.Eventually(t, "the command runs", func() error { return labtest.Expect(sleeping(), "it does not") })
	cancel()
	assert.Error(t, cmd.Wait())
	labtest.Eventually(t, "the cancelled command has ended", func() error { return labtest.Expect(!sleeping(), "it runs") })
}

// TestLabOwner is the process that TestLabGoesWithItsKilledOwner kills.
func TestLabOwner(t *testing.T) {
	if os.Getenv("MUSTER_LAB_OWNER") == "" {
		t.Skip("runs only as a child of another test")
	}
	suite.NewMachines(t, lab.Bare, 1)
	fmt.Println(suite.Lab().Name())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestLabGoesWithItsKilledOwner(t *testing.T) {
	t.Parallel()
	bystander := suite.NewMachines(t, lab.Bare, 1)[0]
	owner := exec.Command(os.Args[0], "-test.run=^TestLabOwner$")
	owner.Env = append(os.Environ(), "MUSTER_LAB_OWNER=1")
	_, err := owner.StdinPipe()
	require.NoError(t, err)
	stdout, err := owner.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, owner.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)

	name := strings.TrimSpace(line)
	traces := func() (found []string) {
		for _, pattern := range []string{
			"/var/lib/muster-lab/%s", "/run/netns/muster.%s", "/run/netns/muster.%s.*",
			"/sys/fs/cgroup/muster.%s.*", "/sys/fs/cgroup/*/muster.%s.*",
		} {
			matches, _ := filepath.Glob(fmt.Sprintf(pattern, name))
			found = append(found, matches...)
		}
		return found
	}
	require.GreaterOrEqual(t, len(traces()), 4, "a directory, two namespaces and a cgroup")

	require.NoError(t, owner.Process.Kill())
	assert.Error(t, owner.Wait())
	labtest.Eventually(t, "the lab has gone", func() error { return labtest.Expect(len(traces()) == 0, "left: %v", traces()) })
	bystander.Run("true")
}
