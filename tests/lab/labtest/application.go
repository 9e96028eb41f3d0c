package labtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/client/application"
	"github.com/juju/juju/api/client/charms"
	apicharm "github.com/juju/juju/api/common/charm"
	"github.com/juju/juju/core/base"
	"github.com/juju/juju/core/constraints"
	"github.com/juju/juju/core/instance"
	"github.com/juju/juju/core/version"
	"github.com/juju/juju/domain/deployment/charm"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
)

// Config holds an application's options, as they are typed after `juju config`.
type Config map[string]string

func (m *Model) applications(call func(context.Context, *application.Client) error) {
	m.t.Helper()
	m.API(func(ctx context.Context, conn api.Connection) error { return call(ctx, application.NewClient(conn)) })
}

// Deploy deploys an application with one unit on each machine, in order. It does not wait.
func (m *Model) Deploy(packed Charm, name string, config Config, to ...*Machine) {
	m.t.Helper()
	id := m.upload(packed, false)
	m.applications(func(ctx context.Context, client *application.Client) error {
		return client.Deploy(ctx, application.DeployArgs{
			CharmID: id, CharmOrigin: id.Origin, ApplicationName: name, Config: config,
			NumUnits: len(to), Placement: placement(to), Cons: constraints.MustParse("arch=" + runtime.GOARCH),
		})
	})
}

// Refresh is `juju refresh --path`. The charm gets a new revision even if it has not changed.
func (m *Model) Refresh(name string, packed Charm) {
	m.t.Helper()
	id := m.upload(packed, true)
	m.applications(func(ctx context.Context, client *application.Client) error {
		return client.SetCharm(ctx, application.SetCharmConfig{ApplicationName: name, CharmID: id})
	})
}

func (m *Model) upload(packed Charm, fresh bool) application.CharmID {
	m.t.Helper()
	content, err := os.ReadFile(m.suite.lab.HostPath(string(packed)))
	require.NoError(m.t, err)
	file := filepath.Join(m.t.TempDir(), "upload.charm")
	require.NoError(m.t, os.WriteFile(file, content, 0o600))

	var url *charm.URL
	for attempt := range lab.UploadAttempts {
		if fresh || attempt > 0 {
			require.NoError(m.t, lab.Respin(file))
		}
		err = m.TryAPI(func(_ context.Context, conn api.Connection) (err error) {
			url, err = addCharm(conn, file)
			return err
		})
		if err == nil {
			break
		}
	}
	require.NoError(m.t, err, "cannot upload %s", packed)
	return application.CharmID{URL: url.String(), Origin: apicharm.Origin{
		Source: apicharm.OriginLocal, Type: "charm", Revision: &url.Revision,
		Architecture: runtime.GOARCH, Base: base.MustParseBaseFromString("ubuntu@" + lab.Base),
	}}
}

func addCharm(conn api.Connection, file string) (*charm.URL, error) {
	archive, err := charm.ReadCharmArchive(file)
	if err != nil {
		return nil, err
	}
	client, err := charms.NewLocalCharmClient(conn)
	if err != nil {
		return nil, err
	}
	url := &charm.URL{Schema: "local", Name: archive.Meta().Name, Revision: archive.Revision()}
	return client.AddLocalCharm(url, archive, false, version.Current)
}

func placement(machines []*Machine) []*instance.Placement {
	var directives []*instance.Placement
	for _, machine := range machines {
		directives = append(directives, instance.MustParsePlacement(machine.ID))
	}
	return directives
}

// AddUnits adds one unit on each machine and returns their names.
func (m *Model) AddUnits(name string, to ...*Machine) (units []string) {
	m.t.Helper()
	m.applications(func(ctx context.Context, client *application.Client) (err error) {
		units, err = client.AddUnits(ctx, application.AddUnitsParams{ApplicationName: name, NumUnits: len(to), Placement: placement(to)})
		return err
	})
	return units
}

// Configure is `juju config`.
func (m *Model) Configure(name string, config Config) {
	m.t.Helper()
	m.applications(func(ctx context.Context, client *application.Client) error {
		return client.SetConfig(ctx, name, "", config)
	})
}

// Integrate is `juju integrate`. If it has related this pair before, it waits for the old relation
// to go, and afterwards restarts the agents of a's units: see [lab.Machine.RestartAgent].
func (m *Model) Integrate(a, b string) {
	m.t.Helper()
	pair := [2]string{min(a, b), max(a, b)}
	add := func(ctx context.Context, conn api.Connection) error {
		_, err := application.NewClient(conn).AddRelation(ctx, []string{a, b}, nil)
		return err
	}
	if !m.related[pair] {
		m.related[pair] = true
		m.API(add)
		return
	}
	m.Eventually(fmt.Sprintf("%s and %s are related again", a, b), func() error { return m.TryAPI(add) })
	name, _, _ := strings.Cut(a, ":")
	for _, unit := range m.Status().UnitsOf(name) {
		require.NoError(m.t, m.Machine(unit).Lab.RestartAgent(m.t.Context()))
	}
}

// RemoveRelation is `juju remove-relation`. It does not wait.
func (m *Model) RemoveRelation(a, b string) {
	m.t.Helper()
	m.applications(func(ctx context.Context, client *application.Client) error {
		return client.DestroyRelation(ctx, nil, nil, a, b)
	})
}

// ForceRemoveRelation is `juju remove-relation --force`. It does not wait.
func (m *Model) ForceRemoveRelation(a, b string) {
	m.t.Helper()
	m.Juju("remove-relation", "--force", a, b)
}

// RemoveUnits is `juju remove-unit`. It does not wait.
func (m *Model) RemoveUnits(units ...string) {
	m.t.Helper()
	m.Status() // Learn their machines while Juju still knows them.
	m.applications(func(ctx context.Context, client *application.Client) error {
		results, err := client.DestroyUnits(ctx, application.DestroyUnitsParams{Units: slices.Clone(units)})
		for _, result := range results {
			if result.Error != nil {
				err = errors.Join(err, result.Error)
			}
		}
		return err
	})
}

// RemoveApplication is `juju remove-application`. It does not wait.
func (m *Model) RemoveApplication(name string) {
	m.t.Helper()
	m.Status()
	m.applications(func(ctx context.Context, client *application.Client) error {
		results, err := client.DestroyApplications(ctx, application.DestroyApplicationsParams{Applications: []string{name}})
		if err == nil && results[0].Error != nil {
			return results[0].Error
		}
		return err
	})
}
