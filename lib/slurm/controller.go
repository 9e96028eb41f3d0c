package slurm

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Ping returns nil if a slurmctld answers. It usually fails much sooner than a query does.
func (c *Client) Ping(ctx context.Context) error {
	text, err := c.scontrol(ctx, "ping")
	switch {
	case strings.Contains(text, " is UP"):
		return nil
	case strings.Contains(text, " is DOWN"):
		line, _, _ := strings.Cut(text, "\n")
		err = fmt.Errorf("%w: %s", ErrUnreachable, line)
	case err == nil:
		err = badOutput("no controller state", text)
	}
	return cannot("ping slurmctld", err)
}

// PingAll reports which of the controllers answer, in the order of slurm.conf. A standby answers too.
func (c *Client) PingAll(ctx context.Context) (up []bool, err error) {
	text, err := c.scontrol(ctx, "ping")
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "Slurmctld(") {
			up = append(up, strings.Contains(line, " is UP"))
		}
	}
	if len(up) > 0 {
		return up, nil
	}
	if err == nil {
		err = badOutput("no controller state", text)
	}
	return nil, cannot("ping slurmctld", err)
}

// Config is the configuration that slurmctld has loaded, less its nodes and partitions.
type Config struct {
	// BootTime is when slurmctld last started. A reconfigure starts it again.
	BootTime time.Time
	Version  Version
	// NextJobID is the id that the next job gets.
	NextJobID uint32

	values map[string]string
}

// Get returns a setting as Slurm prints it, such as "300 sec", or "" if it is not set.
// The key may be in any letter case.
func (c Config) Get(key string) string { return c.values[strings.ToLower(key)] }

// Config returns the configuration that slurmctld runs with.
func (c *Client) Config(ctx context.Context) (Config, error) {
	var config Config
	text, err := c.scontrol(ctx, "show", "config")
	if err == nil {
		config, err = parseConfig(text)
	}
	return config, cannot("read Slurm's configuration", err)
}

// parseValues reads lines of "Key = value", with the keys in lower case.
func parseValues(text string) map[string]string {
	values := make(map[string]string, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		key, value, ok := strings.Cut(line, " = ")
		key = strings.ToLower(strings.TrimSpace(key))
		// The sections of plugins come last and repeat some keys.
		if _, seen := values[key]; ok && !seen {
			values[key] = unlessNull(strings.TrimSpace(value))
		}
	}
	return values
}

func parseConfig(text string) (Config, error) {
	config := Config{values: parseValues(text)}
	var err error
	config.Version, err = ParseVersion(config.Get("SLURM_VERSION"))
	if err != nil {
		return Config{}, badOutput("no SLURM_VERSION", text)
	}
	config.BootTime, err = parseTime(config.Get("BOOT_TIME"))
	if err != nil || config.BootTime.IsZero() {
		return Config{}, badOutput("no BOOT_TIME", text)
	}
	if text := config.Get("NEXT_JOB_ID"); text != "" {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return Config{}, badOutput("no NEXT_JOB_ID", text)
		}
		config.NextJobID = uint32(id)
	}
	return config, nil
}

// Reconfigure makes slurmctld load slurm.conf again, which also restarts every configless slurmd.
// Slurm does not check what the new file drops: jobs that name a missing node or partition are lost.
//
// After [ErrBadConfig] the old slurmctld runs on, and the cause may be only in its log.
func (c *Client) Reconfigure(ctx context.Context) error {
	out, err := c.request(ctx, reconfigureTimeout, "scontrol", "reconfigure")
	if err != nil && causeOf(out.Stderr) == nil && strings.Contains(string(out.Stderr), "Unspecified error") {
		err = fmt.Errorf("%w: %w", ErrBadConfig, err)
	}
	return cannot("reconfigure Slurm", err)
}
