package main

import (
	"fmt"

	"sluice/lua"
)

type scriptCommand struct{}

func (*scriptCommand) Run() error {
	_, err := fmt.Print(lua.Script())
	return err
}
