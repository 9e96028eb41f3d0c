package compat

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
)

// product is a small source tree, whose manual shows a name of each kind.
var product = map[string]string{
	"go.mod": "module example.com/product\n\ngo 1.26\n",
	"lib/shop/shop.go": `package shop
type Cart[T any] struct { Items []T; Secret int }
func (*Cart[T]) Pay() {}
func (*Cart[T]) Empty() {}
func (*Cart[T]) Total() {}
func Open() {}
func Weight() {}`,
	"lib/till/till.go": "package till",
	"metadata.yaml":    "name: web\nrequires: {database: {interface: sql}}",
	"charmcraft.yaml": `config: {options: {port: {type: int}}}
actions:
  restart: {}
  backup: {description: "Unlike ` + "`restart`, it is safe. Returns `size`" + `.", params: {target: {type: string}}}`,
	"cmd/juju-slurm/main.go": `package main
import "os"
func main() {
	os.Stdout.WriteString(map[string]string{
		"--help": "Available Commands:\n  show Show it\n  wipe Wipe it\n",
		"show": "Flags:\n  -a, --all   Show all, or\n              --wide\n      --wide  Show more\n",
	}[os.Args[1]])
}`,
	"README.md": "`lib/till` `database` `port` `restart` `backup` `target` `wipe` `show --wide` `Weight` `shop.Open` `Cart.Total`",
	"docs/shop.md": "`Cart.Pay`, `Empty`\n```go\npackage main\nimport \"example.com/product/lib/shop\"\n" +
		"var _ = shop.Cart[int]{}.Items\n```\n",
}

// write returns the folder of the product, after replacing a text in its files and their paths.
func write(t *testing.T, oldNew ...string) string {
	files := fstest.MapFS{}
	edit := strings.NewReplacer(oldNew...)
	for name, content := range product {
		files[edit.Replace(name)] = &fstest.MapFile{Data: []byte(edit.Replace(content))}
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, files))
	return dir
}

// web is the product's charm, whose backup action returns R.
type web[R any] struct{ juju.Charm }

func (web[R]) Actions() []juju.Action {
	return []juju.Action{juju.NewAction("backup", func(context.Context, *juju.Unit, struct{}) (*R, error) { return nil, nil })}
}

func TestEachKindIsRecordedMissedAndExcused(t *testing.T) {
	type sized struct {
		Size int `juju:"size,omitempty"`
	}
	released, err := shown(t.Context(), write(t))
	require.NoError(t, err)
	require.Equal(t, []string{
		"action web backup", "action web restart", "command juju slurm show", "command juju slurm wipe",
		"endpoint web database", "flag juju slurm show --wide",
		"go shop.Cart", "go shop.Cart.Empty", "go shop.Cart.Items", "go shop.Cart.Pay", "go shop.Cart.Total", "go shop.Open",
		"option web port", "package lib/shop", "package lib/till", "parameter web backup target", "result web backup size",
	}, released)

	for name, change := range map[string]struct {
		edit  []string
		charm juju.Charm
	}{
		"action web restart":          {[]string{"restart:", "reboot:"}, web[sized]{}},
		"command juju slurm wipe":     {[]string{"wipe Wipe", "erase Wipe"}, web[sized]{}},
		"endpoint web database":       {[]string{"database:", "db:"}, web[sized]{}},
		"flag juju slurm show --wide": {[]string{"--wide  Show", "--wider Show"}, web[sized]{}},
		"go shop.Cart.Items":          {[]string{"Items []T", "items []T"}, web[sized]{}},
		"go shop.Cart.Pay":            {[]string{"(*Cart[T]) Pay", "Pay"}, web[sized]{}},
		"go shop.Open":                {[]string{"func Open", "// func Open"}, web[sized]{}},
		"option web port":             {[]string{"port:", "ports:"}, web[sized]{}},
		"package lib/till":            {[]string{"lib/till", "lib/internal/till"}, web[sized]{}},
		"parameter web backup target": {[]string{"target:", "to:"}, web[sized]{}},
		"result web backup size":      {nil, web[struct{}]{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			offered, err := Offered(t.Context(), write(t, change.edit...), map[string]juju.Charm{"web": change.charm})
			require.NoError(t, err)
			assert.Equal(t, []string{name}, Gone(released, offered, nil))
			assert.Empty(t, Gone(released, offered, []byte("### Upgrade steps\n\n- `"+name+"` is gone.\n")))
		})
	}
}

func TestOnlyAnUpgradeStepExcuses(t *testing.T) {
	const (
		steps = "### Upgrade steps\n\n"
		item  = "- Drop `option web port`.\n"
	)
	for changelog, excuses := range map[string]bool{
		steps + item: true,
		steps + "1. Drop `option web\n   port`.\n":    true,
		steps + "## 1.1\n" + steps + item:             true,
		"### Changes\n" + item:                        false,
		"## Upgrade steps\n" + item:                   false,
		steps + "### Changes\n" + item:                false,
		steps + "## 1.1\n" + item:                     false,
		steps + "<!--\n" + item + "-->\n":             false,
		steps + "Drop `option web port`.\n":           false,
		steps + "- Drop option web port.\n":           false,
		steps + "- Drop `port` and `option web`.\n":   false,
		steps + "- Drop `option web port-range`.\n":   false,
		steps + "- Drop `endpoint web port`.\n":       false,
		steps + "- Drop `option other-charm port`.\n": false,
	} {
		assert.Equal(t, excuses, len(Gone([]string{"option web port"}, nil, []byte(changelog))) == 0, changelog)
	}
}
