package slurm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// databaseSite is a simulated cluster with a database, whose answers a test can change.
type databaseSite struct {
	site
	t *testing.T
	// writes are the commands that were given to change the database, each followed by its input.
	writes []string
	// intercept answers a command in place of the simulator, which it may ask through run.
	intercept func(command string, run func() (host.Output, error)) (host.Output, error)
}

func newDatabaseSite(t *testing.T, changes ...slurmdb.Change) *databaseSite {
	s := &databaseSite{t: t, site: newSite(t, slurmtest.Options{}, "AccountingStorageType=accounting_storage/slurmdbd\nNodeName=n1")}
	s.client = slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		command := strings.Join(cmd.Args, " ")
		if cmd.Args[0] == "-i" {
			s.writes = append(s.writes, strings.TrimSpace(command+"\n"+string(cmd.Stdin)))
		}
		run := func() (host.Output, error) { return s.machine.Run(ctx, cmd) }
		if s.intercept != nil {
			return s.intercept(command, run)
		}
		return run()
	})})
	require.Empty(t, s.change(changes...).Refused)
	return s
}

func (s *databaseSite) read() slurmdb.Database {
	s.t.Helper()
	db, err := s.client.ReadDatabase(s.t.Context(), "test")
	require.NoError(s.t, err)
	return db
}

func (s *databaseSite) change(changes ...slurmdb.Change) slurmdb.Outcome {
	s.t.Helper()
	return s.changeSince(s.read(), changes...)
}

func (s *databaseSite) changeSince(db slurmdb.Database, changes ...slurmdb.Change) slurmdb.Outcome {
	s.t.Helper()
	s.writes = nil
	outcome, err := s.client.ChangeDatabase(s.t.Context(), db, changes)
	require.NoError(s.t, err)
	return outcome
}

// answer replaces the answer to each command that has some words.
func (s *databaseSite) answer(words string, edit func(host.Output) host.Output) {
	s.intercept = func(command string, run func() (host.Output, error)) (host.Output, error) {
		if !strings.Contains(command, words) {
			return run()
		}
		if strings.HasPrefix(command, "-i") {
			return edit(host.Output{}), nil
		}
		out, err := run()
		return edit(out), err
	}
}

func addAccount(name, parent string) slurmdb.Change {
	return slurmdb.Change{Op: slurmdb.Add, ID: slurmdb.AccountID(name), Parent: parent}
}

func member(op slurmdb.Op, account, user string) slurmdb.Change {
	return slurmdb.Change{Op: op, ID: slurmdb.AssociationID(account, user, "")}
}

func modification(id slurmdb.ID, values slurmdb.Values) slurmdb.Change {
	return slurmdb.Change{Op: slurmdb.Modify, ID: id, Values: values}
}

func TestAnIncompleteAnswerIsNoDatabase(t *testing.T) {
	s := newDatabaseSite(t, addAccount("science", "root"), addAccount("physics", "science"), member(slurmdb.Add, "physics", "alice"))
	with := func(out host.Output) func(host.Output) host.Output {
		return func(host.Output) host.Output { return out }
	}
	replacing := func(old, text string) func(host.Output) host.Output {
		return func(out host.Output) host.Output {
			return host.Output{Stdout: []byte(strings.ReplaceAll(string(out.Stdout), old, text))}
		}
	}
	const associations = "WithRawQOSLevel"
	down := failed(1, "sacctmgr: error: Sending PersistInit msg: Connection refused\n")
	for _, listing := range []string{associations, "ParentName", "OnlyDefaults", "show qos", "show user", "show tres", "show cluster", "show wckey", "show account"} {
		s.answer(listing, with(down))
		_, err := s.client.ReadDatabase(t.Context(), "test")
		require.ErrorIs(t, err, slurm.ErrDatabaseDown, listing)
	}
	for name, test := range map[string]struct {
		listing string
		edit    func(host.Output) host.Output
		want    error
	}{
		"no association": {associations, with(host.Output{}), slurm.ErrBadOutput},
		"no QOS":         {"show qos", with(host.Output{}), slurm.ErrBadOutput},
		"no user":        {"show user", with(host.Output{}), slurm.ErrBadOutput},
		"no account":     {"show account", with(host.Output{Stdout: []byte(`{"accounts":[]}`)}), slurm.ErrBadOutput},
		"no cluster":     {"show cluster", with(host.Output{}), slurm.ErrNoSuchCluster},
		"no parent":      {"ParentName", with(host.Output{}), slurm.ErrBadOutput},
		"shifted":        {associations, replacing("alice", "al|ice"), slurm.ErrBadOutput},
		"cut short": {associations, func(out host.Output) host.Output {
			return host.Output{Stdout: out.Stdout[:len(out.Stdout)-1]}
		}, slurm.ErrBadOutput},
		"without the names of the QOS": {associations, func(out host.Output) host.Output {
			return host.Output{Stdout: out.Stdout, Stderr: []byte("sacctmgr: error: DBD_GET_QOS failure: Connection reset by peer\n")}
		}, slurm.ErrDatabaseDown},
	} {
		s.answer(test.listing, test.edit)
		db, err := s.client.ReadDatabase(t.Context(), "test")
		require.ErrorIs(t, err, test.want, name)
		assert.Zero(t, db, name)
	}
}

func TestEachCommandNamesItsClusterAndItsRecords(t *testing.T) {
	onGPU := slurmdb.AssociationID("physics", "alice", "gpu")
	s := newDatabaseSite(t, addAccount("physics", "root"), member(slurmdb.Add, "physics", "alice"), slurmdb.Change{Op: slurmdb.Add, ID: onGPU},
		modification(onGPU, slurmdb.Values{"QOS": "normal", "GrpTRES[cpu]": "4", "GrpTRES[node]": "1", "Fairshare": "5"}))

	outcome := s.change(
		member(slurmdb.Add, "physics", "carol"), member(slurmdb.Add, "physics", "bob"), addAccount("physics", "root"),
		modification(slurmdb.AssociationID("physics", "alice", ""), slurmdb.Values{"MaxJobs": "2"}),
		modification(onGPU, slurmdb.Values{"QOS": "", "GrpTRES[cpu]": "", "GrpTRES[node]": "1", "Fairshare": ""}),
	)

	assert.Len(t, outcome.Done, 5)
	assert.Equal(t, []string{
		"-i add user name=bob,carol account=physics cluster=test",
		`-i modify user where name=alice account=physics cluster=test partition="" set MaxJobs=2`,
		"-i modify user where name=alice account=physics cluster=test partition=gpu set Fairshare=1 GrpTRES=cpu=-1 QOS=",
	}, s.writes)
}

func TestManyAdditionsAreLoadedAndCommandsFinishThem(t *testing.T) {
	s := newDatabaseSite(t, member(slurmdb.Add, "root", "old"))
	changes := []slurmdb.Change{member(slurmdb.Add, "a0", "old"), member(slurmdb.Add, "a0", "new"), member(slurmdb.Add, "nowhere", "new")}
	changes[1].Spelling = "New"
	changes[1].Values = slurmdb.Values{"MaxWall": "01:00:00", "Comment": "room #1"}
	for i := range 20 {
		changes = append(changes, addAccount(fmt.Sprint("a", i), fmt.Sprint("a", i+1)))
	}
	changes = append(changes, addAccount("a20", "root"))

	outcome := s.change(changes...)

	file := s.writes[0]
	assert.True(t, strings.HasPrefix(file, "-i load file=/dev/stdin\nCluster - 'test'\nParent - 'root'\nAccount - 'a20':Organization='a20'\nParent - 'a20'\n"), file)
	assert.True(t, strings.HasSuffix(file, "Parent - 'a0'\nUser - 'New':DefaultAccount='a0':MaxWall='01:00:00'\nUser - 'old'"), file)
	assert.Len(t, outcome.Done, len(changes)-1, "the simulator refuses a load")
	require.Len(t, outcome.Refused, 1)
	assert.ErrorIs(t, outcome.Refused[0], slurmdb.ErrNoSuchRecord)
}

func TestARefusalIsPinnedOnItsChange(t *testing.T) {
	var adds, deletes []slurmdb.Change
	for _, user := range []string{"alice", "bob", "carol", "dave", "erin"} {
		adds = append(adds, member(slurmdb.Add, "root", user))
		deletes = append(deletes, member(slurmdb.Delete, "root", user))
	}
	s := newDatabaseSite(t, adds...)
	s.answer("carol", func(host.Output) host.Output {
		return failed(1, " Error with request: Job(s) active, cancel job(s) before remove\n  JobID = 2     U = carol\n")
	})

	outcome := s.change(deletes...)

	assert.Len(t, outcome.Done, 4)
	require.Len(t, outcome.Refused, 1)
	require.ErrorIs(t, outcome.Refused[0], slurmdb.ErrInUse)
	assert.EqualError(t, outcome.Refused[0], "cannot delete user carol in root: it is in use: Job(s) active, cancel job(s) before remove; JobID = 2 U = carol")
}

func TestAnExitCodeOfZeroIsNotBelieved(t *testing.T) {
	s := newDatabaseSite(t)
	s.answer("modify", func(host.Output) host.Output { return host.Output{} })

	outcome := s.change(modification(slurmdb.QOSID("normal"), slurmdb.Values{"GrpJobs": "1"}))

	require.Len(t, outcome.Refused, 1)
	assert.ErrorContains(t, outcome.Refused[0], "the database has GrpJobs=-1")
}

func TestADeletionTakesNothingElseWithIt(t *testing.T) {
	s := newDatabaseSite(t, addAccount("science", "root"), addAccount("physics", "science"))
	earlier := s.read()
	s.change(member(slurmdb.Add, "physics", "alice"))
	want := s.read()

	outcome := s.changeSince(earlier,
		slurmdb.Change{Op: slurmdb.Delete, ID: slurmdb.AccountID("science")}, slurmdb.Change{Op: slurmdb.Delete, ID: slurmdb.AccountID("physics")},
	)

	assert.Equal(t, want, s.read())
	require.Len(t, outcome.Refused, 2)
	assert.ErrorContains(t, outcome.Refused[1], "it still has user alice in physics")
}

func TestAUserKeepsTheOldAccountUntilTheNewOneIsThere(t *testing.T) {
	s := newDatabaseSite(t, member(slurmdb.Add, "root", "alice"))

	outcome := s.change(member(slurmdb.Delete, "root", "alice"), member(slurmdb.Add, "nowhere", "alice"))

	assert.Len(t, outcome.Refused, 2)
	assert.Empty(t, s.writes)
}

func TestNoMoveMakesACycle(t *testing.T) {
	s := newDatabaseSite(t, addAccount("science", "root"), addAccount("physics", "root"))
	earlier := s.read()
	s.change(slurmdb.Change{Op: slurmdb.Move, ID: slurmdb.AccountID("physics"), Parent: "science"})

	outcome := s.changeSince(earlier, slurmdb.Change{Op: slurmdb.Move, ID: slurmdb.AccountID("science"), Parent: "physics"})

	assert.Len(t, outcome.Refused, 1)
	assert.Empty(t, s.writes)
}

func TestChangesThatWereCutOffAreCompleted(t *testing.T) {
	short := slurmdb.QOSID("short")
	alice := slurmdb.AssociationID("physics", "alice", "")
	before := []slurmdb.Change{
		addAccount("old", "root"), addAccount("physics", "old"), member(slurmdb.Add, "old", "bob"), member(slurmdb.Add, "physics", "alice"),
		modification(alice, slurmdb.Values{"QOS": "normal"}),
	}
	changes := []slurmdb.Change{
		{Op: slurmdb.Delete, ID: slurmdb.AccountID("old")}, member(slurmdb.Delete, "old", "bob"),
		modification(slurmdb.UserID("bob"), slurmdb.Values{"DefaultAccount": "physics"}), member(slurmdb.Add, "physics", "bob"),
		{Op: slurmdb.Add, ID: slurmdb.CoordinatorID("science", "alice")}, modification(alice, slurmdb.Values{"QOS": "+short"}),
		{Op: slurmdb.Move, ID: slurmdb.AccountID("physics"), Parent: "science"}, addAccount("science", "root"),
		{Op: slurmdb.Add, ID: short, Values: slurmdb.Values{"Preempt": "normal"}},
	}
	whole := newDatabaseSite(t, before...)
	require.Empty(t, whole.change(changes...).Refused)
	killed := errors.New("killed")

	for _, last := range slices.Clone(whole.writes) {
		s := newDatabaseSite(t, before...)
		s.intercept = func(command string, run func() (host.Output, error)) (host.Output, error) {
			out, err := run()
			if command == last {
				return host.Output{}, killed
			}
			return out, err
		}
		outcome, err := s.client.ChangeDatabase(t.Context(), s.read(), changes)
		require.ErrorIs(t, err, killed)
		assert.Empty(t, outcome.Refused, last)

		s.intercept = nil
		assert.Empty(t, s.change(changes...).Refused, last)
		assert.Equal(t, whole.read(), s.read(), last)
	}
}
