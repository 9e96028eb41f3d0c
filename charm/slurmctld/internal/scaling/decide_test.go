package scaling

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
)

var (
	now     = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	related = []model.Relation{{App: "c"}}
)

func TestOneAutoscalerAtATimeHoldsTheLease(t *testing.T) {
	const (
		lease     = 5 * time.Minute
		newMemory = `{"failures": 2}`
	)
	// heldBy is the record of a lease with some time left, and of an autoscaler's count of failures.
	heldBy := func(holder string, left time.Duration, failures int) Scaled {
		scaled := Scaled{Max: 8, Holder: holder, Memory: report.ScalingMemory{Failures: failures}}
		if holder != "" {
			scaled.Until = now.Add(left)
		}
		return scaled
	}
	for _, test := range []struct {
		name         string
		params       SetParams
		before, want Scaled
	}{
		{"a free lease lasts 5 minutes", SetParams{Holder: "a"}, Scaled{}, heldBy("a", lease, 0)},
		{"the holder renews it, and keeps its memory", SetParams{Holder: "a"}, heldBy("a", time.Second, 1), heldBy("a", lease, 1)},
		{"the holder may replace its memory", SetParams{Holder: "a", Memory: newMemory}, heldBy("a", time.Second, 1), heldBy("a", lease, 2)},
		{"a late holder that nobody has replaced may too", SetParams{Holder: "a", Memory: newMemory}, heldBy("a", -time.Hour, 1), heldBy("a", lease, 2)},
		{"another changes nothing while it lasts", SetParams{Holder: "b", Memory: newMemory}, heldBy("a", time.Second, 1), heldBy("a", time.Second, 1)},
		{"nor just after it was renewed", SetParams{Holder: "b"}, heldBy("a", lease, 1), heldBy("a", lease, 1)},
		{"another takes it once it ends, but its memory is stale", SetParams{Holder: "b", Memory: newMemory}, heldBy("a", 0, 1), heldBy("b", lease, 1)},
		{"a clock that was set back does not prolong it", SetParams{Holder: "b"}, heldBy("a", lease+time.Second, 1), heldBy("b", lease, 1)},
		{"the holder releases it, and leaves its memory", SetParams{Holder: "a", Release: true, Memory: newMemory}, heldBy("a", lease, 1), heldBy("", 0, 2)},
		{"another cannot release it", SetParams{Holder: "b", Release: true}, heldBy("a", lease, 1), heldBy("a", lease, 1)},
		{"a caller without a name takes no lease", SetParams{}, Scaled{}, heldBy("", 0, 0)},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.params.Application = " C "
			test.params.Max = 8
			record := Record{"c": test.before, "other": {Max: 1}}
			holder, plan := Set(test.params, record, related, now)
			require.NoError(t, plan.Err)
			save, _ := step.Find[Save](plan.Steps)
			assert.Equal(t, Record{"c": test.want, "other": {Max: 1}}, save.Record)
			assert.Equal(t, test.want.Holder, holder)
			assert.Equal(t, test.before, record["c"], "the facts were changed")
		})
	}
}

func TestBadRequestSavesNothing(t *testing.T) {
	for _, test := range []struct {
		params  SetParams
		refusal string
	}{
		{SetParams{Application: "c", Max: -1}, "max: must be from 0 to 10000"},
		{SetParams{Application: "c", Max: 10_001}, "max: must be from 0 to 10000"},
		{SetParams{Application: "c", Max: 1, Holder: strings.Repeat("a", 65)}, "holder may have 64 bytes"},
		{SetParams{Application: "gone", Max: 1}, `"gone" is not related`},
		{SetParams{Application: "c", Max: 10_000, Holder: "a", Memory: "{"}, "memory: "},
	} {
		_, plan := Set(test.params, Record{"c": {Max: 1, Holder: "a"}}, related, now)
		assert.ErrorContains(t, plan.Err, test.refusal)
		assert.Empty(t, plan.Steps)
	}
}

func TestMaxOfZeroEndsScalingWhoeverHoldsTheLease(t *testing.T) {
	_, plan := Set(SetParams{Application: "gone"}, Record{"gone": {Max: 8, Holder: "a", Until: now.Add(time.Minute)}}, related, now)
	save, saves := step.Find[Save](plan.Steps)
	require.True(t, saves)
	assert.Empty(t, save.Record)
}

func TestSparesAreLikeTheNewestNodeWhileTheApplicationStays(t *testing.T) {
	member := func(unit, resources string) membership.Member {
		return membership.Member{Unit: unit, Definition: membership.Definition{Resources: resources}}
	}
	withMembers := func(members ...membership.Member) model.Compute {
		return model.Compute{Applications: []model.Application{{Name: "c", Members: members}}}
	}
	for _, test := range []struct {
		name      string
		relations []model.Relation
		compute   model.Compute
		// want is the resources of the next node, or "" if the application is forgotten.
		want string
	}{
		{"the highest unit is the newest", related, withMembers(member("c/10", "CPUs=8"), member("c/9", "CPUs=4")), "CPUs=8"},
		{"the shape outlasts the last node", related, withMembers(), "CPUs=2"},
		{"an unrelated application is forgotten", nil, model.Compute{}, ""},
		{"so is one whose relation is dying", []model.Relation{{App: "c", Dying: true}}, model.Compute{}, ""},
		{"none is forgotten while the list is unsure", nil, model.Compute{Unsure: "no goal-state"}, "CPUs=2"},
		{"one that no hook has announced is kept", nil, model.Compute{UndecidedPartitions: []string{"c"}}, "CPUs=2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			followed := Follow(Facts{Record: Record{"c": {Max: 8, Next: Shape{Resources: "CPUs=2"}}}, Relations: test.relations, Compute: test.compute})
			save, saves := step.Find[Save](followed.Steps)
			require.Equal(t, test.want != "CPUs=2", saves, "only a change is saved")
			if saves {
				assert.Equal(t, test.want, save.Record["c"].Next.Resources)
			}
			if test.want != "" {
				assert.Equal(t, []membership.Growth{{Application: "c", Max: 8, Resources: test.want}}, followed.Growth())
			}
		})
	}
}
