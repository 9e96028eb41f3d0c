package probe

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// Pass is what one pass saw. Each is a line of [RecordFile].
type Pass struct {
	// Hook is such as hooks/start or actions/echo.
	Hook                string
	Failed, TearingDown bool
	// Members has the state of each related unit, and Texts what it has published.
	Members map[string]juju.MemberState
	Texts   map[string]string
	// Own and Taken are the passwords of this application and of the one that gives to it.
	Own, Taken string
	Storage    []juju.Storage
	// Secret is the label of the secret that the hook is about.
	Secret string
	// Principal is that of a subordinate, and Hosts are the units of its relation.
	Principal string
	Hosts     []string
}

// RecordFile returns the path of a unit's record.
func RecordFile(unit string) string {
	return "/var/log/probe-" + strings.Replace(unit, "/", "-", 1) + ".jsonl"
}

type charm struct{ hook, secret string }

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

func (c charm) Reconcile(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
	if unit.Principal() != "" {
		return juju.Result{Status: juju.Active("beside %s", unit.Principal())}, c.recordSubordinate(ctx, unit)
	}
	var cfg config
	if err := unit.Config(ctx, &cfg); err != nil {
		return juju.Result{}, err
	}
	if err := stay(ctx, unit); err != nil {
		return juju.Result{}, err
	}
	seen := Pass{Hook: c.hook, Secret: c.secret, Members: map[string]juju.MemberState{}, Texts: map[string]string{}}
	err := seen.reconcile(ctx, unit, cfg)
	if c.hook == "hooks/tick" {
		if _, missing := unit.Host().ReadFile(FailFile); missing == nil {
			_, err = unit.AddSecret(ctx, juju.SecretSpec{Label: "stray"}, credentials{"from a failed pass"})
			err = errors.Join(err, unit.SetState(ctx, state{Text: "from a failed pass"}), errors.New("told to fail"))
		}
		if asked, _ := unit.Host().RemoveFile(RebootFile); asked {
			unit.Reboot()
		}
	}
	seen.Failed = err != nil
	return juju.Result{
		// The hyphen must not be taken for an option.
		Status: juju.Active("-ready"), AppStatus: juju.Active("port %d", cfg.Port),
		RequeueAfter: cfg.Requeue, Coalesce: cfg.Coalesce,
	}, errors.Join(err, seen.record(unit))
}

func (c charm) recordSubordinate(ctx context.Context, unit *juju.Unit) error {
	seen := Pass{Hook: c.hook, Principal: unit.Principal()}
	relation, err := unit.OptionalRelation(ctx, "host")
	if relation != nil {
		seen.Hosts, err = relation.Units(ctx)
	}
	return errors.Join(err, seen.record(unit))
}

// Staying is the status of a unit that waits for [StayFile] to go, and of a taker that waits in
// relation-broken until the relation is removed by force.
const Staying = "staying in the relation"

func stay(ctx context.Context, unit *juju.Unit) (err error) {
	relation := unit.BreakingRelation("take")
	mustStay := func() bool {
		if _, missing := unit.Host().ReadFile(StayFile); missing == nil {
			leaving, _ := unit.TearingDown(ctx)
			return leaving
		}
		return relation != nil && !relation.Deleted(ctx)
	}
	for err == nil && mustStay() {
		err = errors.Join(unit.SetStatus(ctx, juju.Maintenance(Staying)), unit.Host().Clock.Sleep(ctx, time.Second))
	}
	return err
}

func (p *Pass) reconcile(ctx context.Context, unit *juju.Unit, cfg config) (err error) {
	var saved state
	if err := unit.State(ctx, &saved); err != nil {
		return err
	}
	if saved.Again > 0 {
		saved.Again--
		unit.ReconcileAgain()
	}
	if strings.HasSuffix(unit.Name(), "/0") {
		unit.SetPorts(juju.TCP(cfg.Port))
	}
	if err := errors.Join(unit.SetState(ctx, saved), unit.SetWorkloadVersion(ctx, "1.2")); err != nil {
		return err
	}
	p.Storage, err = unit.Storage(ctx, "data")
	if err != nil {
		return err
	}
	p.TearingDown, _ = unit.TearingDown(ctx)
	if p.TearingDown {
		return nil
	}
	if err := shareSecret(ctx, unit, credentials{cfg.Password}); err != nil {
		return err
	}
	p.Own = readPassword(ctx, unit.ReadSecretByLabel, "password")
	for _, endpoint := range []string{"give", "take", "peers"} {
		relations, err := unit.Relations(ctx, endpoint)
		for _, relation := range relations {
			err = errors.Join(err, p.exchange(ctx, unit, relation, saved.Text))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func shareSecret(ctx context.Context, unit *juju.Unit, content credentials) error {
	if leader, err := unit.IsLeader(ctx); !leader {
		return err
	}
	secret, err := unit.EnsureSecret(ctx, juju.SecretSpec{Label: "password"}, content)
	if err != nil {
		return err
	}
	relations, err := unit.Relations(ctx, "give")
	for _, relation := range relations {
		err = errors.Join(err, secret.Grant(ctx, relation), relation.SetAppData(ctx, appData{secret.ID}))
	}
	return errors.Join(err, secret.Set(ctx, content))
}

// readPassword returns the password, or else the reason that it cannot be had.
func readPassword(ctx context.Context, read func(context.Context, string, any) error, name string) string {
	var content credentials
	if err := read(ctx, name, &content); err != nil {
		return err.Error()
	}
	return content.Password
}

func (p *Pass) exchange(ctx context.Context, unit *juju.Unit, relation *juju.Relation, text string) error {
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
		p.Members[member.Unit] = member.State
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
	p.Taken = readPassword(ctx, unit.ReadSecret, shared.SecretID)
	return nil
}

func (p *Pass) record(unit *juju.Unit) error {
	path := RecordFile(unit.Name())
	earlier, err := unit.Host().ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	line, err := json.Marshal(p)
	if err != nil {
		return err
	}
	_, err = unit.Host().WriteFile(host.File{Path: path, Data: append(append(earlier, line...), '\n')})
	return err
}

type echoParams struct {
	Text  string `juju:"text"`
	Fail  bool   `juju:"fail"`
	Again int    `juju:"again"`
}

func (charm) Actions() []juju.Action { return []juju.Action{juju.NewAction("echo", echo)} }

func echo(ctx context.Context, unit *juju.Unit, params echoParams) (juju.Bag, error) {
	unit.Progress(ctx, "-echoing")
	err := unit.SetState(ctx, state{Text: params.Text, Again: params.Again})
	if params.Fail {
		err = errors.New("-told to fail")
	}
	return juju.Bag{"echo.text": params.Text}, err
}
