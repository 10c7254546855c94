package command_test

import (
	"strconv"
	"testing"

	"sluice/internal/inprocess"
	"sluice/internal/testbed"
)

func TestScanFindsEveryKeyWhileOthersArrive(t *testing.T) {
	const keys = 3000
	client := testbed.Dial(t, inprocess.Start(t, inprocess.Options{}))
	added := 0
	add := func(prefix string, count int) {
		command := []string{"MSET"}
		for range count {
			added++
			command = append(command, prefix+strconv.Itoa(added), "v")
		}
		client.Must(command...)
	}
	add("old:", keys)
	seen := map[string]bool{}
	for cursor := "0"; ; add("new:", 50) {
		reply := client.Must("SCAN", cursor, "MATCH", "old:*", "COUNT", "100")
		for _, key := range reply.Items[1].Items {
			seen[key.Text] = true
		}
		if cursor = reply.Items[0].Text; cursor == "0" {
			break
		}
	}
	if len(seen) != keys {
		t.Errorf("saw %d keys of %d", len(seen), keys)
	}
}
