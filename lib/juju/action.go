package juju

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/juju/internal/codec"
)

// ActionProvider is a [Charm] that has actions.
type ActionProvider interface {
	Charm
	Actions() []Action
}

// Action is something that an operator starts with `juju run`.
type Action struct {
	name     string
	params   reflect.Type
	results  reflect.Type
	readOnly bool
	run      func(ctx context.Context, unit *Unit, params Bag) (any, error)
}

// NewAction returns an action whose parameters are the tagged struct P. Its results R are a tagged
// struct or a map with string keys; use struct{} for no parameters or no results. A result key is
// made of lower-case letters, digits and inner hyphens, and dots nest it, as does a tagged struct in a field.
//
// If run succeeds, Reconcile follows and sees its buffered writes; so an action need only record
// what is wanted. An error from run or from Reconcile fails the action with its message and drops
// the writes. The results are delivered either way.
func NewAction[P, R any](name string, run func(ctx context.Context, unit *Unit, params P) (R, error)) Action {
	decodeAndRun := func(ctx context.Context, unit *Unit, bag Bag) (any, error) {
		var params P
		err := bag.Decode(&params)
		if bad, ok := errors.AsType[*DecodeError](err); ok {
			return nil, fmt.Errorf("invalid %s: %w", bad.Key, bad.Err)
		}
		if err != nil {
			return nil, err
		}
		return run(ctx, unit, params)
	}
	return Action{name: name, params: reflect.TypeFor[P](), results: reflect.TypeFor[R](), run: decodeAndRun}
}

// ReadOnly returns the action as one that changes nothing in Juju: no Reconcile follows it, and
// whatever it writes through the [Unit] is dropped.
func (a Action) ReadOnly() Action {
	a.readOnly = true
	return a
}

// Name returns the action's name.
func (a Action) Name() string { return a.name }

// Params returns the type of the action's parameters.
func (a Action) Params() reflect.Type { return a.params }

// Results returns the type of the action's results.
func (a Action) Results() reflect.Type { return a.results }

// Progress shows a line to the operator who waits for an action. Outside an action it logs the line.
func (u *Unit) Progress(ctx context.Context, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if u.trigger.action != "" {
		err := u.do(ctx, "action-log", "--", logLine(message))
		if err == nil {
			return
		}
	}
	u.log.InfoContext(ctx, message)
}

func (u *Unit) runAction(ctx context.Context, charm Charm) error {
	err := u.performAction(ctx, charm)
	if err == nil {
		return nil
	}
	u.withdrawSecrets(ctx)
	return u.do(ctx, "action-fail", "--", logLine(err.Error()))
}

func (u *Unit) performAction(ctx context.Context, charm Charm) error {
	var actions []Action
	if provider, ok := charm.(ActionProvider); ok {
		actions = provider.Actions()
	}
	index := slices.IndexFunc(actions, func(a Action) bool { return a.name == u.trigger.action })
	if index < 0 {
		return fmt.Errorf("cannot run %s: the charm does not implement it", u.trigger.action)
	}
	action := actions[index]
	u.readOnly = action.readOnly

	var params typedValues
	if err := u.query(ctx, &params, "action-get"); err != nil {
		return err
	}
	results, err := action.run(ctx, u, params.bag())
	err = errors.Join(err, u.setResults(ctx, results))
	if err != nil || action.readOnly {
		return err
	}
	// The pass decides for itself when to read goal-state.
	u.goal = nil
	return u.runPass(ctx, charm)
}

func (u *Unit) setResults(ctx context.Context, results any) error {
	bag, err := codec.EncodeResults(results)
	maps.DeleteFunc(bag, func(_, value string) bool { return value == "" })
	if err != nil || len(bag) == 0 {
		return err
	}
	args := make([]string, 0, len(bag))
	for _, key := range slices.Sorted(maps.Keys(bag)) {
		if err := checkResultKey(key, bag); err != nil {
			return fmt.Errorf("cannot return the result %q: %w", key, err)
		}
		args = append(args, key+"="+argument(bag[key]))
	}
	return u.do(ctx, "action-set", args...)
}

func checkResultKey(key string, results Bag) error {
	segment := regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
	parts := strings.Split(key, ".")
	for i, part := range parts {
		switch parent := strings.Join(parts[:i], "."); {
		case !segment.MatchString(part):
			return errors.New("a key takes only lower-case letters, digits and inner hyphens")
		case slices.Contains([]string{"stdout", "stdout-encoding", "stderr", "stderr-encoding"}, part), key == "return-code":
			return errors.New("the key is reserved by Juju")
		case results[parent] != "":
			return fmt.Errorf("%q has a value of its own", parent)
		}
	}
	return nil
}
