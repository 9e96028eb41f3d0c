package accounts_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/plugintest"
	"github.com/muster-hpc/muster/lib/host"
)

// controller is a model whose one unit answers every action alike.
type controller struct {
	cluster.Model
	answer cluster.Task
	asked  []cluster.AccountsParams
}

func (*controller) Applications(context.Context) ([]cluster.Application, error) {
	return []cluster.Application{{Name: "ctl", Charm: "muster-slurmctld", Units: []cluster.Unit{{Name: "ctl/0"}}}}, nil
}

func (c *controller) StartAction(_ context.Context, _, _ string, params cluster.Params) (string, error) {
	c.asked = append(c.asked, *params.Accounts)
	return "1", nil
}

func (c *controller) Task(context.Context, string) (cluster.Task, error) { return c.answer, nil }
func (*controller) Close() error                                         { return nil }

func TestCommandLines(t *testing.T) {
	tree := map[string]string{"json": `{"version":1,"accounts":[{"name":"007","shares":"1"}]}`}
	adoption := map[string]string{"json": `{"version":1,"differs":true,"left-out":["account a+b"],"slurm-conf":["A=0"],"warning":"Mind"}`, "option": "accounts: [a]\n"}
	for _, test := range []struct {
		line    string
		results map[string]string
		failure string
		asked   []cluster.AccountsParams
		fails   bool
		want    string
	}{
		{line: "007 --user alice", results: tree, asked: []cluster.AccountsParams{{Account: "007", User: "alice"}}, want: "\n007 "},
		{line: "--format yaml", results: tree, asked: []cluster.AccountsParams{{Users: true}}, want: `- name: "007"`},
		{line: "--adopt", results: adoption, asked: []cluster.AccountsParams{{Adopt: true}}, want: "slurm-conf-parameters: A=0\naccounts: [a]\n"},
		{line: "--adopt", results: adoption, asked: []cluster.AccountsParams{{Adopt: true}}, want: "left out: account a+b\nMind.\n"},
		{line: "x", results: map[string]string{"primary": "ctl/0"}, failure: "no x", asked: []cluster.AccountsParams{{Account: "x"}}, fails: true, want: "ERROR no x\n"},
		{results: map[string]string{"json": `{"version":2}`}, asked: []cluster.AccountsParams{{}}, fails: true, want: "install the plugin"},
		{line: "a b", fails: true, want: "at most one account"},
		{line: "--user=", fails: true, want: "cannot be empty"},
		{line: "--adopt a", fails: true, want: "--adopt takes no account"},
	} {
		model := &controller{answer: cluster.Task{Finished: true, Results: test.results, Failure: test.failure}}
		var output strings.Builder
		code := plugintest.Run(t.Context(), model, host.Local().Clock, &output, strings.Fields("accounts "+test.line)...)
		assert.Equal(t, test.fails, code != 0, test.line)
		assert.Equal(t, test.asked, model.asked, test.line)
		assert.Contains(t, output.String(), test.want, test.line)
	}
}
