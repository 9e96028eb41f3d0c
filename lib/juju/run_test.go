package juju_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
)

// writer changes one thing of every buffered kind, and ends with outcome.
func writer(a *agent, outcome error) juju.ReconcileFunc {
	return func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		db := a.db(ctx, unit)
		unit.SetPorts(juju.TCP(80))
		require.NoError(a.t, errors.Join(
			unit.SetState(ctx, juju.Bag{"s": "1"}),
			db.SetUnitData(ctx, juju.Bag{"u": "1"}),
			db.SetAppData(ctx, juju.Bag{"a": "1"}),
			unit.SetWorkloadVersion(ctx, "2.0"),
		))
		return juju.Result{Status: juju.Active(""), AppStatus: juju.Active("all"), RequeueAfter: time.Minute, Coalesce: true}, outcome
	}
}

func TestFailedPassFlushesNothing(t *testing.T) {
	a := newAgent(t)
	broken := errors.New("broken")
	require.ErrorIs(t, a.dispatch("hooks/tick", nil, writer(a, broken)), broken)
	assert.Equal(t, []string{"application-version-set -- 2.0"}, a.writes())
	assert.Contains(t, a.calls, "juju-log -l ERROR -- cannot reconcile error=broken")
}

func TestUnitDeletedDuringAHookFailsNone(t *testing.T) {
	const (
		config = "config-get"
		status = "status-set -- active "
	)
	charm := juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		return juju.Result{Status: juju.Active("")}, unit.Config(ctx, &everything{})
	})
	for _, c := range []struct {
		version, hook, call, refusal string
		fails                        bool
	}{
		{"4.1.0", "stop", config, "permission denied", false},
		{"4.1.0", "stop", status, `unit "web/0" not found`, false},
		{"4.1.0", "remove", status, "application not found", false},
		{"4.1.0", "update-status", config, "permission denied", false},
		{"4.1.0", "update-status", status, `unit "web/0" not found`, false},
		{"4.1.0", "update-status", status, "getting status: unit is dead", false},
		{"4.1.0", "update-status", config, "connection is shut down", true},
		{"3.6.9", "stop", config, "permission denied", true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			a := newAgent(t)
			a.answers[config] = "{}"
			a.answers["status-get --include-data"] = "{}"
			a.answers[c.call] = "ERROR " + c.refusal
			err := a.dispatch("hooks/"+c.hook, vars{"JUJU_VERSION": c.version}, charm)
			assert.Equal(t, c.fails, err != nil, err)
		})
	}

	broken := errors.New("broken")
	require.ErrorIs(t, newAgent(t).dispatch("hooks/stop", vars{"JUJU_VERSION": "4.1.0"}, returning(juju.Result{}, broken)), broken)
}

func TestStatusAsAnErrorIsASuccess(t *testing.T) {
	a := newAgent(t)
	require.NoError(t, a.dispatch("hooks/start", nil, writer(a, fmt.Errorf("deep: %w", juju.Waiting("for %s", "db")))))
	assert.Equal(t, []string{
		"application-version-set -- 2.0",
		"status-set -- waiting deep: for db",
		"status-set --application -- active all",
		"open-port 80/tcp",
		`state-set <{"s":"1"}`,
		`relation-set -r db:3 --app <{"a":"1"}`,
		`relation-set -r db:3 <{"u":"1"}`,
	}, a.writes())
	assert.Equal(t, "60s", a.interval())
}

func TestCharmThatReturnsActiveAsItsErrorStillWorks(t *testing.T) {
	a := newAgent(t)
	require.NoError(t, a.dispatch("hooks/start", nil, returning(juju.Result{}, juju.Active("up"))))
	assert.Equal(t, []string{"status-set -- active up"}, a.writes())
}

func TestJoinedStatuses(t *testing.T) {
	a := newAgent(t)
	require.NoError(t, a.dispatch("hooks/start", nil, returning(juju.Result{}, errors.Join(juju.Waiting("a"), juju.Blocked("b"), juju.Active("")))))
	assert.Equal(t, []string{"status-set -- blocked b"}, a.writes())

	assert.ErrorContains(t, a.dispatch("hooks/start", nil, returning(juju.Result{}, errors.Join(juju.Waiting("a"), errors.New("disk full")))), "disk full")
}

func TestIdlePassWritesNothing(t *testing.T) {
	a := newAgent(t)
	require.NoError(t, a.dispatch("hooks/start", nil, writer(a, nil)))
	a.answers["state-get"] = `{"s":"1"}`
	a.answers["relation-get -r db:3 - web/0"] = `{"u":"1","ingress-address":"10.0.0.1"}`
	a.answers["relation-get -r db:3 --app - web"] = `{"a":"1"}`
	a.answers["opened-ports"] = `["80/tcp"]`
	a.answers["status-get --include-data"] = `{"status":"active","message":""}`
	// The library logs a write that fails.
	a.fs = afero.NewReadOnlyFs(a.fs)

	for _, hook := range []string{"update-status", "tick", "config-changed"} {
		a.now = a.now.Add(time.Minute)
		require.NoError(t, a.dispatch("hooks/"+hook, nil, writer(a, nil)))
		assert.Empty(t, a.writes())
		assert.Empty(t, a.commands)
		assert.NotContains(t, strings.Join(a.calls, "\n"), "juju-log")
	}
}

func TestFinalStatusReplacesAnInterimOne(t *testing.T) {
	a := newAgent(t)
	a.answers["status-get --include-data"] = `{"status":"active","message":""}`
	require.NoError(t, a.dispatch("hooks/start", nil, juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		err := errors.Join(unit.SetStatus(ctx, juju.Maintenance("busy")), unit.SetStatus(ctx, juju.Maintenance("busy")))
		return juju.Result{Status: juju.Active("")}, err
	})))
	assert.Equal(t, []string{"status-set -- maintenance busy", "status-set -- active "}, a.writes())
}

func TestStatusIsOneShortLine(t *testing.T) {
	a := newAgent(t)
	require.NoError(t, a.dispatch("hooks/start", nil, returning(juju.Result{}, juju.Blocked("a\r\n\x00b %s", strings.Repeat("é", 1<<20)))))
	assert.Equal(t, []string{"status-set -- blocked a \uFFFDb " + strings.Repeat("é", 1018) + "…"}, a.writes())
}

func TestAppStatusIsTheLeaders(t *testing.T) {
	a := newAgent(t)
	charm := returning(juju.Result{AppStatus: juju.Active("up")}, nil)
	for _, step := range []struct {
		hook, leader string
		writes       int
	}{{"start", "false", 0}, {"tick", "true", 1}, {"tick", "true", 0}, {"leader-elected", "true", 1}, {"tick", "false", 0}, {"tick", "true", 1}} {
		a.answers["is-leader"] = step.leader
		require.NoError(t, a.dispatch("hooks/"+step.hook, nil, charm))
		assert.Len(t, a.writes(), step.writes, step)
	}
}

func TestConfig(t *testing.T) {
	a := newAgent(t)
	a.answers["config-get"] = `{"name":"123","count":9007199254740993,"on":true,"ratio":1.5,"wait":"soon","list":"[\"a\"]","shade":null}`
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		var config everything
		assert.Equal(t, juju.Blocked(`invalid wait: "soon" is not a duration such as 90s or 1h30m`), unit.Config(ctx, &config))
		assert.Equal(t, everything{Name: "123", Count: 9007199254740993, On: true, Ratio: 1.5, List: []string{"a"}}, config)
	})
}

func TestState(t *testing.T) {
	a := newAgent(t)
	a.answers["state-get"] = `{"old":"1","same":"1","other":"1"}`
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		require.NoError(t, unit.SetState(ctx, juju.Bag{"old": "", "same": "1", "new": "1", "never": ""}))
		assert.ErrorIs(t, unit.SetState(ctx, juju.Bag{"big": strings.Repeat("x", 64<<10+1)}), juju.ErrTooLarge)
		var state juju.Bag
		require.NoError(t, unit.State(ctx, &state))
		assert.Equal(t, juju.Bag{"same": "1", "other": "1", "new": "1"}, state)
	})
	assert.Equal(t, []string{"state-delete old", `state-set <{"new":"1"}`}, a.writes())
}

func TestPortsAreDeclared(t *testing.T) {
	a := newAgent(t)
	a.answers["opened-ports"] = `["80/tcp","6000-6010/tcp"]`
	a.pass(func(context.Context, *juju.Unit) {})
	assert.Empty(t, a.writes())

	a.pass(func(_ context.Context, unit *juju.Unit) {
		unit.SetPorts(juju.TCPRange(80, 80), juju.TCPRange(6000, 6020), juju.UDP(53))
	})
	assert.Equal(t, []string{"close-port 6000-6010/tcp", "open-port 53/udp", "open-port 6000-6020/tcp"}, a.writes())
}

func TestOpenPortInAnotherSpellingIsLeftAlone(t *testing.T) {
	a := newAgent(t)
	a.answers["opened-ports"] = `["80/tcp","81/tcp","53/udp","icmp"]`
	a.pass(func(_ context.Context, unit *juju.Unit) { unit.SetPorts("80", "81-81/tcp", " 53/UDP", "ICMP") })
	assert.Empty(t, a.writes())
}

func TestNetworkStorageAndResources(t *testing.T) {
	a := newAgent(t)
	a.answers["network-get db -r db:3"] = `{"bind-addresses":[{"addresses":[{"value":""},{"value":"10.0.0.2"}]}],"ingress-addresses":["192.0.2.1"]}`
	a.answers["storage-list data"] = `["data/10","data/9"]`
	a.answers["storage-get -s data/9"] = `{"kind":"filesystem","location":"/srv/9"}`
	a.answers["storage-get -s data/10"] = `{"kind":"block","location":"/dev/sdb"}`
	a.answers["resource-get site"] = "/resources/site.tar"
	a.hook("data-storage-detaching", vars{"JUJU_STORAGE_ID": "data/10", "JUJU_CHARM_NO_PROXY": "local"}, func(ctx context.Context, unit *juju.Unit) {
		network := must(a.db(ctx, unit).Network(ctx))
		assert.Equal(t, "10.0.0.2", network.BindAddress())
		assert.Equal(t, "192.0.2.1", network.IngressAddress())
		assert.Equal(t, []juju.Storage{
			{ID: "data/9", Kind: "filesystem", Location: "/srv/9"},
			{ID: "data/10", Kind: "block", Location: "/dev/sdb", Detaching: true},
		}, must(unit.Storage(ctx, "data")))
		assert.Equal(t, "/resources/site.tar", must(unit.Resource(ctx, "site")))
		assert.Equal(t, []string{"NO_PROXY=local", "no_proxy=local"}, unit.ProxyEnv())
		unit.AddStorage("data", 2)
		unit.Reboot()
		assert.Empty(t, a.writes())
	})
	assert.Equal(t, []string{"storage-add data=2", "juju-reboot"}, a.writes())
}

func TestRefusalsBecomeSentinels(t *testing.T) {
	a := newAgent(t)
	for message, want := range map[string]error{
		`invalid value "db:3" for option -r: relation not found`: juju.ErrRelationNotFound,
		"relation 3 not found":                       juju.ErrRelationNotFound,
		"relation unit not found":                    juju.ErrUnitNotFound,
		`unit "pg/0" not found`:                      juju.ErrUnitNotFound,
		"permission denied":                          juju.ErrPermissionDenied,
		"this unit is not the leader":                juju.ErrNotLeader,
		"max allowed value length (65536) exceeded":  juju.ErrTooLarge,
		"bad request: unknown command: relation-get": juju.ErrUnsupported,
		"connection is shut down":                    nil,
	} {
		a.answers["relation-list -r db:3"] = "ERROR " + message
		a.pass(func(ctx context.Context, unit *juju.Unit) {
			_, err := a.db(ctx, unit).Units(ctx)
			assert.EqualError(t, err, "cannot run relation-list: "+message)
			assert.Equal(t, want, errors.Unwrap(err), message)
		})
	}
}

func TestLog(t *testing.T) {
	a := newAgent(t)
	a.pass(func(_ context.Context, unit *juju.Unit) {
		unit.Log().With("a", 1).WithGroup("g").Warn("-two words", slog.String("b", "c d"))
		unit.Log().Debug("plain")
	})
	assert.Equal(t, []string{`juju-log -l WARNING -- -two words a=1 g.b="c d"`, "juju-log -l DEBUG -- plain"}, a.calls)
}

func TestOutsideJuju(t *testing.T) {
	a := newAgent(t)
	assert.ErrorContains(t, a.dispatch("", vars{"JUJU_UNIT_NAME": ""}, returning(juju.Result{}, nil)), "for Juju to run")
}

func TestMemoryFormat(t *testing.T) {
	a := newAgent(t)
	charm := juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		return juju.Result{AppStatus: juju.Active("up"), RequeueAfter: time.Minute, Coalesce: true}, unit.SetWorkloadVersion(ctx, "2.0")
	})
	require.NoError(t, a.dispatch("hooks/db-relation-joined", vars{"JUJU_REMOTE_UNIT": "pg/0"}, charm))
	fixture := must(afero.ReadFile(afero.NewOsFs(), "testdata/memory-v1.json"))
	// The first release did not write requeue.
	current := strings.Replace(string(fixture), `"burst"`, `"requeue": 60000000000, "burst"`, 1)
	assert.JSONEq(t, current, string(must(afero.ReadFile(a.fs, memoryPath))))

	const newer = `{"version":2,"dying":"in another shape"}`
	for stored, want := range map[string]string{string(fixture): current, "{broken": "", newer: newer} {
		require.NoError(t, afero.WriteFile(a.fs, memoryPath, []byte(stored), 0o600))
		require.NoError(t, a.dispatch("hooks/tick", nil, charm))
		assert.Equal(t, stored == string(fixture), len(a.writes()) == 0, stored)
		if after := string(must(afero.ReadFile(a.fs, memoryPath))); want != "" {
			assert.JSONEq(t, want, after)
		} else {
			assert.Contains(t, after, `"version":1`)
		}
	}
}

func TestUnitKnowsItsSurroundings(t *testing.T) {
	a := newAgent(t)
	a.answers["unit-get public-address"] = `"203.0.113.7"`
	a.answers["network-get db"] = `{"egress-subnets":["192.0.2.0/24"]}`
	a.hook("start", vars{"JUJU_MODEL_NAME": "shop", "JUJU_VERSION": "4.1.0"}, func(ctx context.Context, unit *juju.Unit) {
		address, addressErr := unit.PublicAddress(ctx)
		network, networkErr := unit.Network(ctx, "db")
		require.NoError(t, errors.Join(addressErr, networkErr))
		assert.Equal(t, []string{"shop", "4.1.0", "203.0.113.7"}, []string{unit.ModelName(), unit.JujuVersion(), address})
		assert.Equal(t, []string{"192.0.2.0/24"}, network.EgressSubnets)
	})
}
