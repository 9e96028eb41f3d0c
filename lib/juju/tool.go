package juju

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// listingAttempts limits the retries after [errSecretListing]. Each failure needs the deletion of another secret.
const listingAttempts = 100

// call runs a hook tool and returns what it printed.
func (u *Unit) call(ctx context.Context, call ToolCall) (out []byte, err error) {
	for range listingAttempts {
		out, err = u.callOnce(ctx, call)
		if !errors.Is(err, errSecretListing) {
			break
		}
	}
	return out, err
}

func (u *Unit) callOnce(ctx context.Context, call ToolCall) ([]byte, error) {
	out, err := u.env.Tools.Call(ctx, call)
	if errors.Is(err, exec.ErrNotFound) {
		err = ErrUnsupported
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", call.Name, err)
	}
	if out.ExitCode != 0 {
		return nil, newToolError(u.Name(), call.Name, out.ExitCode, out.Stderr)
	}
	return out.Stdout, nil
}

// do runs a hook tool for its effect.
func (u *Unit) do(ctx context.Context, tool string, args ...string) error {
	_, err := u.call(ctx, ToolCall{Name: tool, Args: args})
	return err
}

// query runs a hook tool and decodes its answer.
func (u *Unit) query(ctx context.Context, into any, tool string, args ...string) error {
	out, err := u.call(ctx, ToolCall{Name: tool, Args: slices.Concat([]string{"--format=json"}, args)})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, into); err != nil {
		return fmt.Errorf("cannot parse the answer of %s: %w", tool, err)
	}
	return nil
}

// send runs a hook tool that takes a bag on its standard input.
func (u *Unit) send(ctx context.Context, bag Bag, tool string, args ...string) error {
	_, err := u.call(ctx, ToolCall{Name: tool, Args: append(args, "--file", "-"), Stdin: bag.document()})
	return err
}

// argument replaces what no argument of a program can hold.
func argument(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
