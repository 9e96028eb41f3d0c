package failover

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// named returns what a plan writes to the application's databag, or the zero value.
func named(plan step.Plan) peers.App {
	naming, _ := step.Find[peers.NamePrimary](plan.All())
	return naming.App
}

func TestNameFirstPrimary(t *testing.T) {
	noPrimary := func(f *Facts) { f.Peers.App = peers.App{} }
	for _, row := range []struct {
		name  string
		facts Facts
		want  peers.App
	}{
		{"the oldest unit is chosen, whoever leads", onSecond(noPrimary), peers.App{Primary: first.Unit}},
		{"a unit that is being removed is not", onSecond(noPrimary, firstDying), peers.App{Primary: second.Unit}},
		{"none is chosen while Juju does not list the units", onSecond(noPrimary, goalUnread), peers.App{}},
		{"older peer data is written again, with the same primary", onSecond(func(f *Facts) { f.Peers.Version = 1 }), peers.App{Version: 1, Primary: first.Unit}},
		{"a primary that is gone is not replaced", onSecond(firstGone), peers.App{}},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, named(NameFirstPrimary(row.facts))) })
	}
}

func TestAnnouncement(t *testing.T) {
	listed := conffile.Controller{Host: second, Standbys: []conffile.Host{first}}
	listed.LoginAddress = second.Address

	assert.Equal(t, peers.Announcement{
		Version: peers.Version, Address: second.Address, Hostname: second.Hostname, SlurmVersion: "24.11.5",
		Term: 4, Directory: sharedDir, Standbys: []conffile.Host{first},
	}, Announcement(onSecond(shared, secondTookOver), listed, "24.11.5"))

	listed.LoginAddress = "198.51.100.1"
	assert.Equal(t, "198.51.100.1", Announcement(onFirst(), listed, "24.11.5").LoginAddress)
}

func TestKeepPlace(t *testing.T) {
	moved := func(f *Facts) { f.Storage.Place.Former = "/srv/old" }
	for _, row := range []struct {
		name         string
		facts        Facts
		slurmAnswers bool
		want         []string
	}{
		{"the own disk needs no guard", onFirst(), true, nil},
		{"shared storage does", onFirst(shared), true, []string{"TakePlace"}},
		{"the old copy stays until slurmctld answers from the new", onFirst(moved), false, []string{"TakePlace"}},
		{"the old copy is then deleted", onFirst(moved), true, []string{"TakePlace", "DeleteFormer"}},
		{"only the primary deletes it", onSecond(moved), true, nil},
		{"a last backup is announced", onFirst(func(f *Facts) { f.Storage.Place.StoppedForGood = true }), false, []string{"Announce"}},
	} {
		t.Run(row.name, func(t *testing.T) {
			plan := KeepPlace(row.facts, row.slurmAnswers)

			assert.Equal(t, row.want, kinds(plan.All()))
		})
	}
}

func TestFollowControl(t *testing.T) {
	inTerm := func(controller conffile.Host, term int) peers.Announcement {
		return peers.Announcement{Address: controller.Address, Term: term, Directory: sharedDir}
	}
	secondClaims := func(f *Facts) { f.Peers.Others = map[string]peers.Announcement{second.Unit: inTerm(second, 4)} }
	secondInTerm4 := peers.App{Primary: second.Unit, Term: 4, Directory: sharedDir}
	secondInTerm5 := func(f *Facts) { f.Storage.Shared.Control.Term = 5 }
	movedHome := func(f *Facts) {
		f.Storage.Place.Directory = ""
		f.Storage.Place.Term = 4
	}
	onOwnDisk := peers.Announcement{Address: first.Address, Term: 4}
	for _, row := range []struct {
		name        string
		facts       Facts
		known, want peers.Announcement
		named       peers.App
	}{
		{"nothing is written while control stays", onFirst(shared), inTerm(first, 3), inTerm(first, 3), peers.App{}},
		{"a leader that has taken over names itself", onSecond(shared, secondTookOver), inTerm(second, 4), inTerm(second, 4), secondInTerm4},
		{"only the leader names a primary", onSecond(shared, secondTookOver, notLeader), inTerm(second, 4), inTerm(second, 4), peers.App{}},
		{"the leader follows the unit with the highest term", onFirst(shared, secondTookOver, secondClaims), inTerm(first, 3), inTerm(second, 4), secondInTerm4},
		{"it does so without the storage too", onFirst(shared, storageLost, secondClaims), inTerm(first, 3), inTerm(second, 4), secondInTerm4},
		{"a primary does not take another unit's announcement for its own", onSecond(shared, secondTookOver, secondInTerm5), inTerm(first, 4), inTerm(first, 4), peers.App{Primary: first.Unit, Term: 4, Directory: sharedDir}},
		{"an announcement from an earlier term is not passed on", onSecond(shared), inTerm(first, 2), peers.Announcement{}, peers.App{}},
		{"a move to the own disk is recorded", onFirst(shared, wantsOwnDisk, movedHome), onOwnDisk, onOwnDisk, peers.App{Primary: first.Unit, Term: 4}},
		{"without shared storage no claim changes the primary", onFirst(secondClaims), peers.Announcement{Address: first.Address}, peers.Announcement{Address: first.Address}, peers.App{}},
	} {
		t.Run(row.name, func(t *testing.T) {
			inControl, plan := FollowControl(row.facts, row.known)

			assert.Equal(t, row.want, inControl)
			assert.Equal(t, row.named, named(plan))
		})
	}
}

func TestOnlyTheLeaderAsksForTheMount(t *testing.T) {
	related := func(f *Facts) { f.Target.HasMount = true }

	_, ofLeader := FollowControl(onFirst(related), peers.Announcement{})
	assert.Equal(t, []step.Step{RequestMount{}}, ofLeader.Final)

	_, ofOther := FollowControl(onFirst(related, notLeader), peers.Announcement{})
	assert.Empty(t, ofOther.Final)
}
