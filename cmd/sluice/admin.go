package main

import "sluice/cluster"

// adminFlags say how an operator's command reaches a cluster.
type adminFlags struct {
	Addr     hostPort      `default:"${address}" help:"Address of any node."`
	Security securityFlags `embed:""`
}

func (f *adminFlags) admin() (*cluster.Admin, error) {
	security, err := f.Security.load()
	return &cluster.Admin{Address: string(f.Addr), Credentials: security.credentials()}, err
}
