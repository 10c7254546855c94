package main

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"sluice/cluster"
	"sluice/lua/proxy"
	"sluice/resp/command"
	"sluice/resp/server"
)

const defaultDataDir = "sluice-data"

// defaults are the values that flags' tags refer to.
var defaults = kong.Vars{
	"address":          "127.0.0.1:7379",
	"data_dir":         defaultDataDir,
	"election_timeout": cluster.DefaultElectionTimeout.String(),
	"snapshot_after":   humanize.IBytes(cluster.DefaultSnapshotAfter),
	"script_timeout":   command.DefaultScriptTimeout.String(),
	"max_clients":      strconv.Itoa(server.DefaultMaxClients),
	"redis_timeout":    proxy.DefaultTimeout.String(),
}

// byteSize is a flag such as 512MB or 2GiB.
type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(strings.TrimSpace(string(text)))
	// The parser drops commas, and would read 1,5GB as 15GB.
	if err != nil || slices.Contains(text, ',') || size > math.MaxInt64/2 {
		return fmt.Errorf("%q is not a size such as 512MB or 1.5GiB", text)
	}
	*b = byteSize(size)
	return nil
}

// hostPort is an address in one spelling, since nodes compare addresses as text.
type hostPort string

func (a *hostPort) UnmarshalText(text []byte) error {
	typed := strings.TrimSpace(string(text))
	host, port, err := net.SplitHostPort(strings.ToLower(typed))
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || strings.ContainsAny(host, "/@ ") {
		return fmt.Errorf("%q is not an address such as 127.0.0.1:7379", typed)
	}
	*a = hostPort(net.JoinHostPort(host, strconv.FormatUint(number, 10)))
	return nil
}

// nodeAddress is where others reach a node, so it names one host and one port. Empty is none.
type nodeAddress string

func (a *nodeAddress) UnmarshalText(text []byte) error {
	if strings.TrimSpace(string(text)) == "" {
		*a = ""
		return nil
	}
	var address hostPort
	if err := address.UnmarshalText(text); err != nil {
		return err
	}
	if host, port, _ := net.SplitHostPort(string(address)); host == "" || net.ParseIP(host).IsUnspecified() || port == "0" {
		return fmt.Errorf("others cannot reach a node at %q; give its host's name or IP address, and its port", address)
	}
	*a = nodeAddress(address)
	return nil
}

// hostName is a name that the status page answers to.
type hostName string

func (n *hostName) UnmarshalText(text []byte) error {
	if *n = hostName(strings.TrimSpace(string(text))); strings.ContainsAny(string(*n), "/*@ ") {
		return fmt.Errorf("%q is not a host name such as sluice.example.com", text)
	}
	return nil
}
