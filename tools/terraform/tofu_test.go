package terraform_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/stretchr/testify/require"
)

// TestMain lets OpenTofu run this binary as the provider.
func TestMain(m *testing.M) {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") == "" {
		os.Exit(m.Run())
	}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return standIn{} }, providerserver.ServeOpts{Address: "localhost/juju/juju"}); err != nil {
		log.Fatal(err)
	}
}

// workspace is a folder with main.tf, the modules under muster/terraform, and empty charms under muster/dist.
type workspace struct {
	t   *testing.T
	dir string
}

func newWorkspace(t *testing.T, main string) workspace {
	w := workspace{t, t.TempDir()}
	w.write("main.tf", main)
	for name := range charms {
		w.write("muster/dist/"+name+".charm", "")
	}
	modules, err := filepath.Abs(root + "/terraform")
	require.NoError(t, err)
	require.NoError(t, os.Symlink(modules, w.dir+"/muster/terraform"))

	w.mustRun("get")
	providerAddress := regexp.MustCompile(`[\w.]+/juju/juju`).FindString(w.mustRun("providers"))
	plugins := fmt.Sprintf("%s/plugins/%s/9.0.0/%s_%s", w.dir, providerAddress, runtime.GOOS, runtime.GOARCH)
	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(plugins, 0o700))
	require.NoError(t, os.Symlink(self, plugins+"/terraform-provider-juju"))
	w.mustRun("init", "-plugin-dir=plugins")
	return w
}

func (w workspace) write(name, text string) {
	path := filepath.Join(w.dir, name)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte(text), 0o600))
}

func (w workspace) run(command string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.t.Context(), "tofu", slices.Concat(strings.Fields(command), []string{"-no-color"}, args)...)
	cmd.Dir = w.dir
	cmd.Env = append(os.Environ(), "TF_CLI_CONFIG_FILE="+os.DevNull, "TF_INPUT=0")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w workspace) mustRun(command string, args ...string) string {
	out, err := w.run(command, args...)
	require.NoError(w.t, err, out)
	return out
}

type application struct {
	Name, Constraints string
	MachineID         string `json:"machine_id"`
	Units             int
	Machines          []string
	Config            map[string]string
	Bindings          []struct{ Space string }            `json:"endpoint_bindings"`
	Charm             []struct{ Name, Path, Base string } `json:"local_charm"`
	// Sides is what an integration has.
	Sides []struct{ Name, Endpoint string } `json:"application"`
}

// apply returns the applications by name, the machines as "machine NAME", and the relations as sorted pairs of APP:ENDPOINT.
func (w workspace) apply(args ...string) (apps map[string]application, relations [][]string) {
	w.mustRun("apply", append(args, "-auto-approve")...)
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct{ Attributes application }
		}
	}
	require.NoError(w.t, json.Unmarshal(read(w.t, w.dir+"/terraform.tfstate"), &state))
	apps = map[string]application{}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			switch sides := instance.Attributes.Sides; resource.Type {
			case "juju_application":
				apps[instance.Attributes.Name] = instance.Attributes
			case "juju_machine":
				apps["machine "+instance.Attributes.Name] = instance.Attributes
			case "juju_integration":
				relations = append(relations, sorted(sides[0].Name+":"+sides[0].Endpoint, sides[1].Name+":"+sides[1].Endpoint))
			}
		}
	}
	return apps, relations
}

// changes returns what a plan would do to Juju's resources, such as "delete,create juju_integration.member".
func (w workspace) changes() (changes []string) {
	w.mustRun("plan", "-out=plan")
	var plan struct {
		Resources []struct {
			Address, Type string
			Change        struct{ Actions []string }
		} `json:"resource_changes"`
	}
	require.NoError(w.t, json.Unmarshal([]byte(w.mustRun("show", "-json", "plan")), &plan))
	for _, resource := range plan.Resources {
		if actions := strings.Join(resource.Change.Actions, ","); actions != "no-op" && resource.Type != "terraform_data" {
			changes = append(changes, actions+" "+strings.TrimPrefix(resource.Address, "module.it."))
		}
	}
	return changes
}

func sorted(words ...string) []string { return slices.Sorted(slices.Values(words)) }

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}
