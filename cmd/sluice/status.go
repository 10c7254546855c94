package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"sluice/resp/command"
)

type statusCommand struct {
	JSON    bool       `name:"json" help:"Print JSON."`
	Ready   bool       `help:"Exit with 0 whenever the node can serve, even with others down."`
	Cluster adminFlags `embed:""`
}

func (*statusCommand) Help() string {
	return `The exit code is 0 if all is well, 1 if the node serves but another is down, 2 if it cannot serve,
and 3 if it cannot be asked.

Examples:

    sluice status
    sluice status --addr 127.0.0.1:7001 --json`
}

type health string

const (
	healthy     health = "healthy"
	degraded    health = "degraded"
	unavailable health = "unavailable"
	unknown     health = "unknown"
)

var exitCodes = map[health]int{healthy: 0, degraded: 1, unavailable: 2, unknown: 3}

type statusReport struct {
	Health  health `json:"health"`
	Problem string `json:"problem,omitzero"`
	*nodeFacts
}

type nodeFacts struct {
	Mode          command.Mode `json:"mode"`
	Version       string       `json:"version"`
	UptimeSeconds int64        `json:"uptime_seconds"`
	Clients       int64        `json:"clients"`
	Keys          int64        `json:"keys"`
	DataBytes     int64        `json:"data_bytes"`
	MaxMemory     int64        `json:"max_memory"`
	Nodes         []memberRow  `json:"nodes"`
}

type memberRow struct {
	Address string       `json:"address"`
	Role    command.Role `json:"role"`
	Self    bool         `json:"self"`
	Lag     *int64       `json:"lag"` // nil if unknown
}

func (c *statusCommand) Run(ctx context.Context, cli *kong.Context) error {
	report, err := c.ask(ctx)
	if err != nil {
		report = statusReport{Health: unknown, Problem: fmt.Sprintf("cannot ask %s: %v", c.Cluster.Addr, err)}
	}
	switch {
	case c.JSON:
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	case report.Health == unknown:
		cli.Errorf("%s", report.Problem)
		err = nil
	default:
		err = report.print()
	}
	if err == nil && (!c.Ready || report.Health != degraded) {
		cli.Exit(exitCodes[report.Health])
	}
	return err
}

func (c *statusCommand) ask(ctx context.Context) (statusReport, error) {
	security, err := c.Cluster.Security.load()
	if err != nil {
		return statusReport{}, err
	}
	client := newClient(string(c.Cluster.Addr), security)
	defer func() { _ = client.Close() }()
	return readStatus(ctx, client)
}

// readStatus uses INFO, which every mode answers, with or without its HTTP side.
func readStatus(ctx context.Context, client *redis.Client) (statusReport, error) {
	info, err := client.InfoMap(ctx).Result()
	switch {
	case redis.HasErrorPrefix(err, "NOAUTH"):
		return statusReport{}, errors.New("it needs a password: give --password-file or --password")
	case err != nil && strings.Contains(err.Error(), `"HTTP/`):
		return statusReport{}, errors.New("it speaks HTTP; give the node's address for clients")
	case errors.Is(err, io.EOF):
		return statusReport{}, errors.New("it closed the connection; if it has TLS, give --tls-ca")
	case err != nil:
		return statusReport{}, err
	case info["Server"]["sluice_mode"] == "":
		return statusReport{}, errors.New("the server there is not sluice")
	}
	server := info["Server"]
	report := statusReport{Health: healthy, Problem: server["sluice_problem"], nodeFacts: &nodeFacts{
		Mode: command.Mode(server["sluice_mode"]), Version: server["sluice_version"],
		UptimeSeconds: infoNumber(server["uptime_in_seconds"]), Clients: infoNumber(info["Clients"]["connected_clients"]),
		DataBytes: infoNumber(info["Memory"]["used_memory"]), MaxMemory: infoNumber(info["Memory"]["maxmemory"]),
	}}
	for _, database := range info["Keyspace"] {
		report.Keys += infoNumber(infoFields(database)["keys"])
	}
	for i := range len(info["Nodes"]) {
		fields := infoFields(info["Nodes"]["node"+strconv.Itoa(i)])
		row := memberRow{Address: fields["address"], Role: command.Role(fields["role"]), Self: fields["self"] == "1"}
		if lag, known := fields["lag"]; known {
			row.Lag = new(infoNumber(lag))
		}
		report.Nodes = append(report.Nodes, row)
	}
	if report.Problem != "" {
		report.Health = unavailable
	} else if down := slices.IndexFunc(report.Nodes, func(row memberRow) bool { return row.Role == command.RoleDown }); down >= 0 {
		report.Health, report.Problem = degraded, report.Nodes[down].Address+" is down"
	}
	return report, nil
}

// infoNumber reads a missing field as 0.
func infoNumber(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

// infoFields splits a value such as "keys=1,expires=0".
func infoFields(value string) map[string]string {
	fields := map[string]string{}
	for field := range strings.SplitSeq(value, ",") {
		name, text, _ := strings.Cut(field, "=")
		fields[name] = text
	}
	return fields
}

func (r *statusReport) print() error {
	text := fmt.Sprintf("Health:\t%s\n", r.Health)
	if r.Problem != "" {
		text += fmt.Sprintf("Problem:\t%s\n", r.Problem)
	}
	text += fmt.Sprintf("Mode:\t%s\nVersion:\t%s\nUptime:\t%s\nClients:\t%s\n",
		r.Mode, r.Version, time.Duration(r.UptimeSeconds)*time.Second, humanize.Comma(r.Clients))
	if r.Mode != command.ModeProxy {
		text += fmt.Sprintf("Keys:\t%s\nMemory:\t%s", humanize.Comma(r.Keys), humanize.Bytes(uint64(r.DataBytes)))
		if r.MaxMemory > 0 {
			text += " of " + humanize.Bytes(uint64(r.MaxMemory))
		}
		text += "\n"
	}
	text += "\nNODE\tROLE\tLAG\n"
	for _, row := range r.Nodes {
		lag := "-"
		if row.Lag != nil {
			lag = humanize.Comma(*row.Lag)
		}
		text += fmt.Sprintf("%s\t%s\t%s\n", row.Address, row.Role, lag)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := table.Write([]byte(text))
	return errors.Join(err, table.Flush())
}
