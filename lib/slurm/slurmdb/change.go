package slurmdb

import (
	"errors"
	"fmt"
	"strings"
)

// Op is what a [Change] does.
type Op int

// The operations.
const (
	// Add makes a record. A user is not added: the first association makes the user, and is the default account.
	Add Op = iota + 1
	// Modify sets the keys in Values, and clears those whose value is empty. Other keys stay.
	Modify
	// Move gives an account another parent.
	Move
	// Delete removes a record. slurmdbd refuses to delete an association with a job that it knows of, and slurmctld cancels any other.
	Delete
)

func (o Op) String() string {
	switch o {
	case Add:
		return "add"
	case Modify:
		return "modify"
	case Move:
		return "move"
	case Delete:
		return "delete"
	}
	return fmt.Sprintf("operation %d", int(o))
}

// Change is one change to one record.
type Change struct {
	Op Op
	ID ID
	// Parent is the account under which an account is added or moved.
	Parent string
	// Values are for Add and Modify.
	Values Values
	// Spelling is the name of a new association's user, if it has capitals. slurmdbd keeps them only with
	// Parameters=PreserveCaseUser.
	Spelling string
}

// String describes the change, as "add account physics under science: Fairshare=50".
func (c Change) String() string {
	text := fmt.Sprintf("%s %s", c.Op, c.ID)
	if c.Parent != "" {
		text += " under " + c.Parent
	}
	if len(c.Values) > 0 {
		text += ": " + c.Values.String()
	}
	return text
}

// Check refuses a change that is incomplete, that has a bad name or a value that is not canonical, or that
// would take from the database what Slurm needs.
func (c Change) Check() error {
	if err := c.ID.Check(); err != nil {
		return err
	}
	if err := c.checkOp(); err != nil {
		return err
	}
	if err := c.checkParent(); err != nil {
		return err
	}
	// The lengths differ for a letter such as the Kelvin sign, which folds to k.
	if c.Spelling != "" && (len(c.Spelling) != len(c.ID.User) || !strings.EqualFold(c.Spelling, c.ID.User)) {
		return fmt.Errorf("%.80q is not a spelling of %q", c.Spelling, c.ID.User)
	}
	return c.Values.check(c.ID.Entity)
}

func (c Change) checkOp() error {
	entity := c.ID.Entity
	switch {
	case c.Op < Add || c.Op > Delete:
		return fmt.Errorf("%s is unknown", c.Op)
	case entity == User && c.Op != Modify:
		return errors.New("a user comes with the first association, and goes with the last")
	case c.Op == Move && entity != Account:
		return errors.New("only an account can be moved")
	case c.Op == Modify && len(c.Values) == 0:
		return errors.New("no key is given")
	case (c.Op == Move || c.Op == Delete) && len(c.Values) > 0:
		return fmt.Errorf("%s takes no keys", c.Op)
	case c.Op != Modify && c.ID.IsBuiltIn():
		return fmt.Errorf("%s is part of every database, so it can only be modified", c.ID)
	}
	return nil
}

func (c Change) checkParent() error {
	needsParent := c.ID.Entity == Account && (c.Op == Add || c.Op == Move)
	switch {
	case needsParent && c.Parent == c.ID.Account:
		return errors.New("an account cannot be its own parent")
	case needsParent:
		return AccountID(c.Parent).Check()
	case c.Parent != "":
		return errors.New("only an account that is added or moved takes a parent")
	}
	return nil
}

// IsBuiltIn reports whether Slurm makes the record by itself.
func (id ID) IsBuiltIn() bool {
	return id == AccountID(Root) || id == UserID(Root) || id == AssociationID(Root, Root, "") || id == QOSID(NormalQOS)
}

// Check refuses an ID that lacks a name, has one too many, or has one that is not as [ParseName] returns it.
func (id ID) Check() error {
	var want ID
	var errs []error
	name := func(entity Entity, text string) string {
		parsed, err := ParseName(entity, text)
		errs = append(errs, err)
		return parsed
	}
	switch id.Entity {
	case QOS:
		want = QOSID(name(QOS, id.QOS))
	case Account:
		want = AccountID(name(Account, id.Account))
	case User:
		want = UserID(name(User, id.User))
	case Coordinator:
		want = CoordinatorID(name(Account, id.Account), name(User, id.User))
	case Association:
		want = AssociationID(name(Account, id.Account), name(User, id.User), "")
		if id.Partition != "" {
			partition, err := ParsePartition(id.Partition)
			want.Partition = partition
			errs = append(errs, err)
		}
	}
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	if want != id || id.Entity == 0 {
		return fmt.Errorf("%.200q is not how the database names a record", strings.TrimSpace(id.String()))
	}
	return nil
}

// Outcome says what became of a list of changes. A change that is in neither list was not tried, or was under
// way when the database stopped answering.
type Outcome struct {
	Done    []Change
	Refused []Refusal
}

// Refusal is a change that was not made, or only in part.
type Refusal struct { //nolint:errname // It is first of all an entry of Outcome.
	Change Change
	// Err has Slurm's own words. It may be [ErrInUse], [ErrNoSuchRecord] or [ErrUnknownTRES].
	Err error
}

func (r Refusal) Error() string {
	return fmt.Sprintf("cannot %s %s: %s", r.Change.Op, r.Change.ID, r.Err)
}

func (r Refusal) Unwrap() error { return r.Err }

// The refusals that a caller can tell apart with [errors.Is].
var (
	// ErrInUse means that a job, an association or a default still needs the record.
	ErrInUse = errors.New("it is in use")
	// ErrIsDefault is the [ErrInUse] of an association that is marked as its user's default, while the user has others.
	ErrIsDefault = fmt.Errorf("%w", ErrInUse)
	// ErrNoSuchRecord means that the change names an account, a user or a QOS that the database lacks.
	ErrNoSuchRecord = errors.New("a record is missing")
	// ErrUnknownTRES means that a limit names a resource that is not in AccountingStorageTRES.
	ErrUnknownTRES = errors.New("the database does not track that resource")
)
