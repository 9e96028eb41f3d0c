package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/internal/report"
)

// versioned is where an action's JSON goes.
type versioned struct {
	document any
	// version is the document's own field, and newest the highest value that this plugin can read.
	version *int
	newest  int
}

// askForJSON runs an action on the primary, and decodes its result "json".
func (c *Cluster) askForJSON(ctx context.Context, controller Application, action string, params Params, into versioned) (Task, error) {
	task, err := c.askPrimary(ctx, controller, action, params)
	// A failure on the primary itself is the whole answer.
	if task.Failure != "" && task.Results["primary"] == c.primary {
		return task, errors.New(task.Failure)
	}
	if err != nil {
		return task, err
	}
	err = json.Unmarshal([]byte(task.Results["json"]), into.document)
	if err == nil && *into.version > into.newest {
		err = report.ErrNewer
	}
	if err != nil {
		return task, fmt.Errorf("cannot read the controller's %s: %w", action, err)
	}
	return task, nil
}
