// Package jujuapi is the only part of the plugin that imports Juju. It uses the login and the
// current model of the juju client.
package jujuapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/client/modelmanager"
	"github.com/juju/juju/api/connector"
	"github.com/juju/juju/api/jujuclient"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

const dialTimeout = 10 * time.Second

// login is the operator's account on one controller.
type login struct {
	store      jujuclient.ClientStore
	controller string
	account    *jujuclient.AccountDetails
}

// Connect opens a model, given as [CONTROLLER:][[OWNER/]MODEL|UUID]. What is left out comes from
// the environment, or else is the client's current one.
func Connect(ctx context.Context, name string) (cluster.Model, error) {
	controller, name := split(name)
	envController, envName := split(os.Getenv("JUJU_MODEL"))
	if controller == "" {
		name = cmp.Or(name, envName)
	}
	login, err := findLogin(cmp.Or(controller, envController, os.Getenv("JUJU_CONTROLLER")))
	if err != nil {
		return nil, err
	}
	if name == "" {
		name, err = login.store.CurrentModel(login.controller)
		if err != nil {
			return nil, fmt.Errorf("cannot choose a model on controller %s: use -m or `juju switch`", login.controller)
		}
	}
	m := &model{login: login, name: name[strings.LastIndex(name, "/")+1:]}
	m.uuid, err = login.findModel(ctx, name)
	if err != nil {
		return nil, err
	}
	m.conn, err = m.dial(ctx)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func split(name string) (controller, model string) {
	if controller, model, found := strings.Cut(name, ":"); found {
		return controller, model
	}
	return "", name
}

func findLogin(controller string) (login, error) {
	store := jujuclient.NewFileClientStore()
	known, err := store.AllControllers()
	switch {
	case err != nil:
		return login{}, fmt.Errorf("cannot read the juju client's controllers: %w", err)
	case len(known) == 0:
		return login{}, errors.New("cannot find a Juju controller: run `juju login`, `juju register` or `juju bootstrap`")
	case controller == "":
		controller, err = store.CurrentController()
		if err != nil {
			return login{}, errors.New("cannot choose a Juju controller: use -m CONTROLLER:MODEL or `juju switch`")
		}
	}
	if _, exists := known[controller]; !exists {
		return login{}, fmt.Errorf("cannot find controller %q: see `juju controllers`", controller)
	}
	account, err := store.AccountDetails(controller)
	if err != nil {
		return login{}, fmt.Errorf("cannot use controller %s: not logged in; run `juju login`", controller)
	}
	return login{store: store, controller: controller, account: account}, nil
}

// findModel returns a model's UUID. It asks the controller about one that the client has not seen.
func (l login) findModel(ctx context.Context, name string) (string, error) {
	qualified := name
	if !jujuclient.IsQualifiedModelName(name) {
		qualified = jujuclient.QualifyModelName(l.account.User, name)
	}
	if cached, err := l.store.ModelByName(l.controller, qualified); err == nil {
		return cached.ModelUUID, nil
	}
	conn, err := l.dial(ctx, "")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	models, err := modelmanager.NewClient(conn).ListModels(ctx, cmp.Or(l.account.User, conn.AuthTag().Id()))
	if err != nil {
		return "", fmt.Errorf("cannot list the models of controller %s: %w", l.controller, err)
	}
	for _, model := range models {
		if model.UUID == name || jujuclient.QualifyModelName(model.Qualifier.String(), model.Name) == qualified {
			return model.UUID, nil
		}
	}
	return "", l.errNoModel(name)
}

func (l login) errNoModel(name string) error {
	return fmt.Errorf("cannot find model %q on controller %s: see `juju models`", name, l.controller)
}

func (l login) dial(ctx context.Context, modelUUID string) (api.Connection, error) {
	details, err := l.store.ControllerByName(l.controller)
	if err != nil {
		return nil, fmt.Errorf("cannot read the details of controller %s: %w", l.controller, err)
	}
	dialer, err := connector.NewClientStore(connector.ClientStoreConfig{
		ControllerName: l.controller, ModelUUID: modelUUID, ClientStore: l.store, AccountDetails: l.account,
	}, func(options *api.DialOpts) {
		options.Timeout = dialTimeout
		if details.OIDCLogin {
			options.LoginProvider = api.NewSessionTokenLoginProvider(l.account.SessionToken, os.Stderr, func(token string) {
				l.account.SessionToken = token
			})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot connect to controller %s: %w", l.controller, err)
	}
	conn, err := dialer.Connect(ctx)
	if err == nil {
		return conn, nil
	}
	switch kindOf(err) {
	case loginRefused:
		return nil, fmt.Errorf("cannot log in to controller %s: %w; run `juju login`", l.controller, err)
	case modelNotFound:
		return nil, err
	default:
		return nil, fmt.Errorf("%w: %w", cluster.ErrDisconnected, err)
	}
}
