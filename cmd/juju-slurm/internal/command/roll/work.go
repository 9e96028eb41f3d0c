package roll

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine/rolling"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
)

// work is a kind of work that an operator can ask of this command.
type work interface {
	rolling.Work
	// name stands for the work in the nodes' tags.
	name() string
	// flags ask for the work on a command line.
	flags() []string
	// verb starts the preview's sentence, and is followed by the nodes.
	verb() string
	// endsSessions reports whether the work would end the srun and salloc commands on a machine.
	endsSessions() bool
}

// A task may be queued twice when a connection drops, and is queued again when a roll continues.
// So each script leaves the roll's id in /var/lib/muster-roll, and does its work only once.

// commandScript first tells Ubuntu's needrestart to spare Juju's agent. After an upgrade of a library, it
// would restart the agent, and so kill the command that is upgrading.
const commandScript = `[ "$(cat /var/lib/muster-roll 2>/dev/null)" = %[1]s ] && exit 0
[ ! -d /etc/needrestart/conf.d ] || echo '$nrconf{override_rc}{qr(^juju)} = 0;' >/etc/needrestart/conf.d/muster.conf || exit
bash -c %[2]s || exit
echo %[1]s >/var/lib/muster-roll`

// rebootScript delays the reboot a little, so that Juju gets the result. A boot empties /run, which tells a later
// run of the script that the reboot has happened.
const rebootScript = `if [ "$(cat /var/lib/muster-roll 2>/dev/null)" != %[1]s ]; then
	: >/run/muster-roll
	systemd-run --quiet --on-active=5 --timer-property=AccuracySec=1 systemctl reboot || { echo ` + rebootRefused + `; exit 1; }
	echo %[1]s >/var/lib/muster-roll
	sync /var/lib/muster-roll
fi
[ -e /run/muster-roll ] || echo ` + rebootDone

// What rebootScript prints.
const (
	rebootDone    = "rebooted"
	rebootRefused = "refused"
)

// reboot is the work of --reboot.
type reboot struct{}

func (reboot) script(id tag.RollID) string {
	return fmt.Sprintf(rebootScript, engine.Quote(id.String()))
}

func (r reboot) Start(ctx context.Context, c *cluster.Cluster, unit string, id tag.RollID, timeout time.Duration) (string, error) {
	return c.StartCommand(ctx, unit, r.script(id), timeout)
}

func (reboot) Judge(task cluster.Task) rolling.Verdict {
	switch strings.TrimSpace(task.Results["stdout"]) {
	case rebootDone:
		return rolling.WorkSucceeded
	case rebootRefused:
		return rolling.WorkFailed
	}
	// The task ran before the reboot, or was cut short by it.
	return rolling.WorkInconclusive
}

func (reboot) Requeues() bool               { return true }
func (reboot) TookEffect(cluster.Node) bool { return true }

func (reboot) Wording() rolling.Wording {
	return rolling.Wording{Starting: "Rebooting %s", Awaited: "%s to reboot", Overdue: "it has not rebooted"}
}

func (reboot) name() string       { return tag.RebootWork }
func (reboot) flags() []string    { return []string{"--reboot"} }
func (reboot) verb() string       { return "Reboot" }
func (reboot) endsSessions() bool { return true }

// shellCommand is the work of --exec.
type shellCommand string

func (s shellCommand) script(id tag.RollID) string {
	return fmt.Sprintf(commandScript, engine.Quote(id.String()), engine.Quote(string(s)))
}

func (s shellCommand) Start(ctx context.Context, c *cluster.Cluster, unit string, id tag.RollID, timeout time.Duration) (string, error) {
	return c.StartCommand(ctx, unit, s.script(id), timeout)
}

func (shellCommand) Judge(task cluster.Task) rolling.Verdict { return rolling.JudgeByExit(task) }

// Requeues is false, since the command may take long, and a copy would run it again if it failed.
func (shellCommand) Requeues() bool               { return false }
func (shellCommand) TookEffect(cluster.Node) bool { return true }

func (shellCommand) Wording() rolling.Wording {
	return rolling.Wording{Starting: "Running the command on %s", Awaited: "the command on %s", Overdue: "the command has not ended"}
}

func (s shellCommand) name() string     { return tag.CommandWork(string(s)) }
func (s shellCommand) flags() []string  { return []string{"--exec", string(s)} }
func (s shellCommand) verb() string     { return "Run " + engine.Quote(string(s)) + " on" }
func (shellCommand) endsSessions() bool { return false }
