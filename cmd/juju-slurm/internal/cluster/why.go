package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/internal/report"
)

// Why runs the action of that name.
func (c *Cluster) Why(ctx context.Context, job string) (answer report.Why, err error) {
	controller, _, err := c.Units(ctx)
	if err != nil {
		return answer, err
	}
	task, err := c.askPrimary(ctx, controller, "why", Params{JobRef: job})
	if task.refuses("job") {
		return answer, errors.New(task.Failure)
	}
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal([]byte(task.Results["json"]), &answer)
	if answer.Version > report.WhyVersion {
		err = report.ErrNewer
	}
	if err != nil {
		return report.Why{}, fmt.Errorf("cannot read the controller's answer: %w", err)
	}
	return answer, nil
}
