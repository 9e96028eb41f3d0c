package cli_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/internal/report"
)

const (
	olderCharmMessage = "the controller's charm is of an earlier release than this plugin; run `juju slurm refresh` first"
	newerCharmMessage = "cannot read the plan: it has version 3 and this program reads 2; install the plugin of the charm's release"
)

// otherReleases holds, by the message that each must give, the controllers that the plugin refuses.
var otherReleases = map[string]func(*fake){
	olderCharmMessage: func(f *fake) { f.olderCharm = true },
	newerCharmMessage: func(f *fake) { f.extra.Version = 3 },
}

func TestAutoscaleRefusesAnotherReleaseBeforeItAnnouncesItsMaximum(t *testing.T) {
	for message, arrange := range otherReleases {
		s := newScalable(t)
		arrange(s.fake)
		s.interruptIn(time.Hour)
		s.refuses(1, "autoscale c --max 2", message)
		assert.Zero(t, s.demand.Max, "the partition would accept jobs that nobody adds nodes for")
	}
}

func TestAutoscaleEndsWhenItsControllerIsRefreshed(t *testing.T) {
	s := newScalable(t)
	s.in(time.Minute, func() { s.extra.Version = 3 })
	s.interruptIn(time.Hour)
	result := s.run("autoscale c --max 2")
	assert.Equal(t, 1, result.code)
	assert.Equal(t, "ERROR "+newerCharmMessage+"\n", result.stderr)
}

func TestUpgradeRefusesAnotherReleaseBeforeItStopsAnything(t *testing.T) {
	for message, arrange := range otherReleases {
		u := newUpgradable(build(t, 2))
		arrange(u.fake)
		u.refuses(1, "upgrade --no-prompt --to 26.05", message)
		for _, step := range u.steps {
			assert.Regexp(t, "^status ", step)
		}
	}
}

func TestUpgradeBringsAStoppedDaemonBackUnderAnotherRelease(t *testing.T) {
	for message, arrange := range otherReleases {
		u := newUpgradable(build(t, 1))
		arrange(u.fake)
		for _, unit := range []string{"dbd/0", "dbd/1"} {
			u.units[unit].UpgradeProgress = report.UpgradeProgress{From: oldSlurm, To: "26.05", Stopped: true, Backup: "/backup-dbd"}
		}
		assert.Contains(t, u.run("upgrade --no-prompt").stderr, "ERROR "+message)
		assert.True(t, u.units["dbd/0"].Up)
		assert.True(t, u.units["ctl/0"].Up)
		assert.Equal(t, oldSlurm, u.units["c/0"].Installed)
	}
}

// lackActions makes an older controller for which Juju refuses to queue these actions.
func (f *fake) lackActions(actions ...string) {
	f.olderCharm = true
	f.before = func(call string) error {
		for _, action := range actions {
			if strings.HasPrefix(call, action) {
				return errors.New("action " + action + " not defined")
			}
		}
		return nil
	}
}

func TestAnActionThatAnOlderCharmLacksAsksForARefresh(t *testing.T) {
	s := newScalable(t)
	s.lackActions("history", "set-scaling")
	s.refuses(1, "history", olderCharmMessage)
	s.refuses(1, "autoscale c --off", olderCharmMessage)

	u := newUpgradable(build(t, 2))
	u.lackActions("upgrade-slurm")
	u.refuses(1, "upgrade --no-prompt", olderCharmMessage)
	u.refuses(1, "upgrade --abort --no-prompt", olderCharmMessage)

	s.olderCharm = false
	s.refuses(1, "history", "action history not defined")
}

func TestRefreshWorksOnAnOlderController(t *testing.T) {
	r := newRefreshable(t)
	r.olderCharm = true
	r.succeeds("refresh --no-prompt", writeRelease(t, third))
	assert.Equal(t, safeOrder, r.refreshed)
}
