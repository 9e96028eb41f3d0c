package jujuapi

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/client/application"
	"github.com/juju/juju/api/client/client"
	"github.com/juju/juju/rpc/params"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

func (m *model) Describe(ctx context.Context) (described bundle.Bundle, err error) {
	err = m.call(ctx, "read the model's applications", func(ctx context.Context, conn api.Connection) error {
		status, err := client.NewClient(conn, nil).Status(ctx, nil)
		if err != nil {
			return err
		}
		described = bundleOf(status)
		for name, app := range described.Applications {
			settings, err := application.NewClient(conn).Get(ctx, name)
			if err != nil {
				return err
			}
			app.Options = setByUser(settings.CharmConfig)
			if len(status.Applications[name].SubordinateTo) == 0 {
				app.Constraints = settings.Constraints.String()
			}
		}
		return nil
	})
	return described, err
}

func bundleOf(status *params.FullStatus) bundle.Bundle {
	described := bundle.Bundle{Applications: map[string]*bundle.Application{}, Machines: map[string]bundle.Machine{}}
	for _, found := range applicationsOf(status) {
		shown := status.Applications[found.Name]
		app := &bundle.Application{Charm: found.Charm, Channel: shown.CharmChannel, Revision: shown.CharmRev, Base: baseOf(shown.Base)}
		app.Expose, app.ExposedEndpoints = exposureOf(shown)
		if strings.HasPrefix(shown.Charm, "local:") {
			app.Charm = bundle.LocalCharm(found.Charm)
			app.Channel = ""
			app.Revision = 0
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(shown.EndpointBindings)), func(space string) bool { return space != "alpha" && space != "" }) {
			app.Bindings = shown.EndpointBindings
		}
		slices.SortFunc(found.Units, func(a, b cluster.Unit) int { return hostlist.Compare(a.Name, b.Name) })
		for _, unit := range found.Units {
			if unit.Dying {
				continue
			}
			// A container's id is like 3/lxd/0.
			id, container, inContainer := strings.Cut(unit.Machine, "/")
			machine := status.Machines[id]
			place := cmp.Or(id, "new")
			if inContainer {
				place = path.Dir(container) + ":" + id
			}
			app.Units++
			app.To = append(app.To, place)
			if id != "" {
				described.Machines[id] = bundle.Machine{Base: baseOf(machine.Base), Constraints: machine.Constraints}
			}
		}
		described.Applications[found.Name] = app
	}
	for _, relation := range status.Relations {
		if ends := relation.Endpoints; len(ends) == 2 {
			pair := []string{ends[0].ApplicationName + ":" + ends[0].Name, ends[1].ApplicationName + ":" + ends[1].Name}
			described.Relations = append(described.Relations, [2]string{slices.Min(pair), slices.Max(pair)})
		}
	}
	slices.SortFunc(described.Relations, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	return described
}

// exposureOf reports whether an application is open to the whole world, or else who may reach which endpoint.
func exposureOf(shown params.ApplicationStatus) (toAll bool, endpoints map[string]bundle.Exposure) {
	if !shown.Exposed || shown.Err != nil {
		return false, nil
	}
	endpoints = map[string]bundle.Exposure{}
	for name, exposed := range shown.ExposedEndpoints {
		endpoints[name] = bundle.Exposure{Spaces: exposed.ExposeToSpaces, CIDRs: slices.Sorted(slices.Values(exposed.ExposeToCIDRs))}
	}
	if len(endpoints) == 0 || len(endpoints) == 1 && slices.Equal(endpoints[""].CIDRs, []string{"0.0.0.0/0", "::/0"}) {
		return true, nil
	}
	return false, endpoints
}

// baseOf gives a form such as ubuntu@24.04.
func baseOf(base params.Base) string {
	if base.Name == "" {
		return ""
	}
	return base.Name + "@" + strings.TrimSuffix(base.Channel, "/stable")
}

// setByUser picks from Juju's description of the options those that are not at their default.
func setByUser(described map[string]any) bundle.Options {
	options := bundle.Options{}
	for name, description := range described {
		option, _ := description.(map[string]any)
		if option["source"] != "user" {
			continue
		}
		// JSON has only one kind of number.
		if number, isNumber := option["value"].(float64); isNumber && option["type"] == "int" {
			options[name] = int64(number)
		} else {
			options[name] = option["value"]
		}
	}
	return options
}
