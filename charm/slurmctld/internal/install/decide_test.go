package install

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

type otherStep struct{ step.Step }

func TestBefore(t *testing.T) {
	others := []step.Step{otherStep{}}
	onlyInstalls := step.Plan{Steps: []step.Step{Install{HasWork: true}}, Again: true}
	for _, row := range []struct {
		name  string
		facts Facts
		want  step.Plan
	}{
		{"if apt has nothing to do, the other steps follow", Facts{UpToDate: true, Version: "24.11.5"}, step.Plan{Steps: []step.Step{Install{}, otherStep{}}, Final: others}},
		{"if apt must run, the other steps are decided again afterwards", Facts{Version: "24.11.5"}, onlyInstalls},
		{"a Slurm that cannot run is installed again", Facts{UpToDate: true}, onlyInstalls},
	} {
		t.Run(row.name, func(t *testing.T) {
			assert.Equal(t, row.want, Before(step.Plan{Steps: others, Final: others}, row.facts))
		})
	}
}
