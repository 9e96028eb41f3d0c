// Package terraform_test applies the Terraform modules with OpenTofu, and holds what they declare to the charms' own YAML.
package terraform_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

const root = "../.."

// charms has the folder of each charm's YAML.
var charms = map[string]string{"slurmctld": ".", "slurmd": "charm/slurmd", "sackd": "charm/sackd", "slurmdbd": "charm/slurmdbd", "slurmrestd": "charm/slurmrestd"}

func module(name, arguments string) string {
	return fmt.Sprintf(`module "it" {
  source     = "./muster/terraform/%s"
  model_uuid = "model"
  charms     = "./muster/dist"
  %s
}
output "it" { value = module.it }`, name, arguments)
}

func TestModulesAreFormatted(t *testing.T) {
	workspace{t, root + "/terraform"}.mustRun("fmt", "-check", "-diff", "-recursive")
}

func TestEachModuleMatchesItsCharm(t *testing.T) {
	for name, folder := range charms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var metadata struct {
				Name               string
				Provides, Requires map[string]yaml.Node
			}
			require.NoError(t, yaml.Unmarshal(read(t, root+"/"+folder+"/metadata.yaml"), &metadata))
			w := newWorkspace(t, module(name, ""))
			apps, _ := w.apply()
			require.Contains(t, apps, name)
			assert.Equal(t, metadata.Name, apps[name].Charm[0].Name)
			assert.Equal(t, []string{apps["machine "+name+"-0"].MachineID}, apps[name].Machines)
			assert.Contains(t, string(read(t, root+"/"+folder+"/charmcraft.yaml")), apps[name].Charm[0].Base+":amd64")

			var outputs struct{ Provides, Requires map[string]string }
			require.NoError(t, json.Unmarshal([]byte(w.mustRun("output", "-json", "it")), &outputs))
			assert.Equal(t, slices.Sorted(maps.Keys(metadata.Provides)), slices.Sorted(maps.Values(outputs.Provides)))
			assert.Equal(t, slices.Sorted(maps.Keys(metadata.Requires)), slices.Sorted(maps.Values(outputs.Requires)))
		})
	}
}

func TestDefaultClusterWithAccountingIsTheBundle(t *testing.T) {
	t.Parallel()
	var bundle struct {
		Applications map[string]struct {
			Charm   string
			Units   int `yaml:"num_units"`
			Options map[string]string
		}
		Relations [][]string
	}
	require.NoError(t, yaml.Unmarshal(read(t, root+"/bundle.yaml"), &bundle))
	apps, relations := newWorkspace(t, module("cluster", "accounting = {}")).apply()
	maps.DeleteFunc(apps, func(_ string, app application) bool { return app.MachineID != "" })
	require.Len(t, apps, len(bundle.Applications))
	for name, want := range bundle.Applications {
		assert.Len(t, apps[name].Machines, want.Units, name)
		assert.Equal(t, want.Options["database"], apps[name].Config["database"], name)
		assert.Equal(t, want.Charm, strings.Replace(apps[name].Charm[0].Path, "muster/", "", 1))
	}
	for _, relation := range bundle.Relations {
		slices.Sort(relation)
	}
	assert.ElementsMatch(t, bundle.Relations, relations)
}

func TestManualsClusterApplies(t *testing.T) {
	t.Parallel()
	example := regexp.MustCompile("(?s)```hcl\n(.*?)```").FindSubmatch(read(t, root+"/docs/terraform.md"))[1]
	w := newWorkspace(t, string(example))
	apps, relations := w.apply("-var=model_uuid=model")
	assert.ElementsMatch(t, [][]string{
		{"batch:slurmctld", "slurmctld:slurmd"}, {"gpu:slurmctld", "slurmctld:slurmd"}, {"sackd:slurmctld", "slurmctld:sackd"},
		{"slurmctld:slurmdbd", "slurmdbd:slurmctld"}, {"mysql:database", "slurmdbd:database"}, {"slurmctld:slurmrestd", "slurmrestd:slurmctld"},
	}, relations)
	assert.NotContains(t, apps["slurmdbd"].Config, "database", "the charm's default is the relation")
	assert.Equal(t, "orion", apps["slurmctld"].Config["cluster-name"])
	assert.Equal(t, "cores=16 mem=64G spaces=fabric", apps["machine batch-3"].Constraints)
	assert.Equal(t, []string{"7", "8"}, apps["gpu"].Machines)
	assert.Zero(t, apps["gpu"].Units)
	assert.Equal(t, "fabric", apps["slurmrestd"].Bindings[0].Space)
	w.mustRun("plan", "-detailed-exitcode", "-var=model_uuid=model")
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	for want, main := range map[string]string{
		"Give units or machines, not both": module("cluster", `compute = { gpu = { units = 2, machines = ["7"] } }`),
		"./elsewhere has no slurmd.charm":  strings.Replace(module("slurmd", ""), "muster/dist", "elsewhere", 1),
		`"app_name" is required`:           module("cluster", "accounting = { database = {} }"),
	} {
		out, err := newWorkspace(t, main).run("plan")
		assert.Error(t, err)
		assert.Contains(t, strings.Join(strings.Fields(out), " "), want)
	}
}

func TestNoChangeReplacesTheControllerOrSlurmdbd(t *testing.T) {
	t.Parallel()
	const accounting = `accounting = { database = { app_name = "mysql" } }`
	w := newWorkspace(t, module("cluster", accounting))
	w.apply()

	w.write("main.tf", module("cluster", `controller = { constraints = "mem=8G" }
accounting = { constraints = "mem=8G", database = { app_name = "mysql" } }`))
	assert.Empty(t, w.changes())

	for _, arguments := range []string{accounting + "\nbase = \"ubuntu@24.04\"", accounting + "\ncontroller = { app_name = \"head\" }", "accounting = null"} {
		w.write("main.tf", module("cluster", arguments))
		out, err := w.run("plan")
		require.Error(t, err, arguments)
		assert.Contains(t, out, "keeps_state", arguments)
	}

	w.write("main.tf", module("cluster", accounting))
	_, err := w.run("plan", "-destroy")
	require.Error(t, err)
	release := regexp.MustCompile(`tofu state rm '(.*)'`).FindSubmatch(read(t, root+"/docs/terraform.md"))[1]
	w.mustRun("state rm", strings.Replace(string(release), "module.slurm", "module.it", 1))
	w.write("main.tf", module("cluster", accounting+"\ncontroller = { app_name = \"head\" }"))
	assert.Contains(t, w.changes(), "delete,create module.controller.juju_application.this")
}

func TestReplacedApplicationIsRelatedAgain(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, module("cluster", `accounting = { database = { app_name = "mysql" } }`))
	w.apply()
	w.mustRun("state rm", "module.it.module.controller.terraform_data.keeps_state", "module.it.module.accounting[0].terraform_data.keeps_state")
	w.write("main.tf", module("cluster", `accounting = { database = { app_name = "mysql" } }
base = "ubuntu@24.04"`))
	assert.Subset(t, w.changes(), []string{
		`delete,create juju_integration.member["compute/slurmd"]`, `delete,create juju_integration.member["login"]`,
		`delete,create juju_integration.member["accounting"]`, "delete,create juju_integration.database[0]",
	})
}

func TestFewerUnitsNamesTheMachinesThatGo(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, module("cluster", "compute = { c = { units = 3 } }"))
	before, _ := w.apply()
	w.write("main.tf", module("cluster", `compute = { c = { units = 2, constraints = "cores=8" } }`))
	assert.ElementsMatch(t, []string{`update module.compute["c"].juju_application.this`, `delete module.compute["c"].juju_machine.unit[2]`}, w.changes())
	after, _ := w.apply()
	assert.ElementsMatch(t, []string{before["machine c-0"].MachineID, before["machine c-1"].MachineID}, after["c"].Machines)
	assert.Zero(t, after["c"].Units, "the provider must get no count")

	w.write("main.tf", module("cluster", "compute = { c = { units = 0 } }"))
	after, _ = w.apply()
	assert.Empty(t, after["c"].Machines)
}
