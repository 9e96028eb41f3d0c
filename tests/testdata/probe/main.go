// Command probe is a charm that records what the library sees on a real agent.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
)

func main() { juju.Main(probe{}) }

type probe struct{}

type config struct {
	Requeue  time.Duration `juju:"requeue"`
	Coalesce bool          `juju:"coalesce"`
	Password string        `juju:"password"`
	Port     int           `juju:"port"`
}

type state struct {
	Text  string `juju:"text"`
	Again int    `juju:"again"`
}

type unitData struct {
	Text    string `juju:"text"`
	Address string `juju:"address"`
}

type appData struct {
	SecretID string `juju:"secret-id"`
}

type credentials struct {
	Password string `juju:"password"`
}

// pass is a line of the record.
type pass struct {
	Hook        string
	Time        time.Time
	TearingDown bool
	// Members maps endpoint:unit to a state, and Texts a unit to what it has published.
	Members, Texts map[string]string
	// Dying lists the endpoints whose relation is going.
	Dying []string
	// Own and Taken are the passwords of this application and of the related one.
	Own, Taken string
}

func (probe) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	var cfg config
	if err := unit.Config(ctx, &cfg); err != nil {
		return juju.Result{}, err
	}
	result := juju.Result{
		Status: juju.Active("-ready"), AppStatus: juju.Active("port %d", cfg.Port),
		RequeueAfter: cfg.Requeue, Coalesce: cfg.Coalesce,
	}
	var saved state
	if err := unit.State(ctx, &saved); err != nil {
		return result, err
	}
	if saved.Again > 0 {
		saved.Again--
		unit.ReconcileAgain()
	}
	unit.SetPorts(juju.TCP(cfg.Port))
	if err := errors.Join(unit.SetState(ctx, saved), unit.SetWorkloadVersion(ctx, "1.2")); err != nil {
		return result, err
	}

	seen := pass{Hook: os.Getenv("JUJU_DISPATCH_PATH"), Time: time.Now(), Members: map[string]string{}, Texts: map[string]string{}}
	seen.TearingDown, _ = unit.TearingDown(ctx)
	if !seen.TearingDown {
		if err := shareSecret(ctx, unit, credentials{cfg.Password}); err != nil {
			return result, err
		}
	}
	var own credentials
	if err := unit.ReadSecret(ctx, "password", &own); err != nil {
		own.Password = err.Error()
	}
	seen.Own = own.Password
	for _, endpoint := range []string{"give", "take", "peers"} {
		relations, err := unit.Relations(ctx, endpoint)
		if err != nil {
			return result, err
		}
		for _, relation := range relations {
			if err := seen.exchange(ctx, unit, relation, saved.Text); err != nil {
				return result, err
			}
		}
	}
	if _, err := os.Stat("/run/probe-fail"); err == nil && seen.Hook == "hooks/tick" {
		return result, errors.New("told to fail")
	}
	return result, seen.record(unit)
}

func shareSecret(ctx context.Context, unit *juju.Unit, content credentials) error {
	if leader, err := unit.IsLeader(ctx); !leader {
		return err
	}
	secret, err := unit.Secret(ctx, "password")
	if errors.Is(err, juju.ErrSecretNotFound) {
		secret, err = unit.AddSecret(ctx, juju.SecretSpec{Label: "password"}, content)
	}
	if err != nil {
		return err
	}
	relations, err := unit.Relations(ctx, "give")
	for _, relation := range relations {
		err = errors.Join(err, secret.Grant(ctx, relation), relation.SetAppData(ctx, appData{secret.ID}))
	}
	return errors.Join(err, secret.Set(ctx, content))
}

func (p *pass) exchange(ctx context.Context, unit *juju.Unit, relation *juju.Relation, text string) error {
	network, err := unit.Network(ctx, relation.Endpoint)
	if err != nil {
		return err
	}
	if err := relation.SetUnitData(ctx, unitData{Text: text, Address: network.IngressAddress()}); err != nil {
		return err
	}
	view, err := relation.Membership(ctx)
	if err != nil {
		return err
	}
	for _, member := range view.Members {
		p.Members[relation.Endpoint+":"+member.Unit] = string(member.State)
	}
	if view.Dying {
		p.Dying = append(p.Dying, relation.Endpoint)
	}
	records, err := juju.ReadUnits[unitData](ctx, relation)
	if err != nil {
		return err
	}
	for _, record := range records {
		p.Texts[record.Unit] = record.Data.Text
	}
	if relation.Endpoint != "take" {
		return nil
	}
	var shared appData
	bag, err := relation.AppData(ctx)
	if err := errors.Join(err, bag.Decode(&shared)); err != nil {
		return err
	}
	var taken credentials
	if err := unit.ReadSecret(ctx, shared.SecretID, &taken); err != nil {
		taken.Password = err.Error()
	}
	p.Taken = taken.Password
	return nil
}

func (p *pass) record(unit *juju.Unit) error {
	path := "/var/log/probe-" + strings.Replace(unit.Name(), "/", "-", 1) + ".jsonl"
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(p), file.Close())
}

type echoParams struct {
	Text  string `juju:"text"`
	Fail  bool   `juju:"fail"`
	Again int    `juju:"again"`
}

func (probe) Actions() []juju.Action { return []juju.Action{juju.NewAction("echo", echo)} }

func echo(ctx context.Context, unit *juju.Unit, params echoParams) (juju.Bag, error) {
	unit.Progress(ctx, "-echoing")
	err := unit.SetState(ctx, state{Text: params.Text, Again: params.Again})
	if params.Fail {
		err = errors.New("-told to fail")
	}
	return juju.Bag{"echo.text": params.Text}, err
}
