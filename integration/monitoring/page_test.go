package monitoring

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"sluice/internal/testbed"
)

func TestPageInChromium(t *testing.T) {
	t.Parallel()
	page := startBrowser(t)
	cluster := testbed.StartCluster(t, 3, "--password", "sesame", "--election-timeout", "500ms")
	leader, viewed := cluster.Leader(), cluster.Follower()
	page.emulate(1200, 900, "light")
	page.open("http://anyone:sesame@" + viewed.HTTPAddr)
	page.await("#health", "^Healthy$")
	page.await("main", "(?s)No decisions.*Nobody was refused.*No limiter.*No policies")

	client := viewed.Dial()
	client.Expect("CL.POLICY SET trial SHADOW WINDOW 1 1h", "OK")
	for range 4 {
		client.Must("CL.CHECK", "trial", "ann")
	}
	spend(client, "<script>x</script>", 5+9)
	spend(client, "\xff\u202e\n", 5+8)
	spend(client, "<img src=x onerror=alert(1)>"+strings.Repeat("w", 1000), 5+7)
	page.await("#most-refused", regexp.QuoteMeta("<script>x</script>\tCL.THROTTLE\t9\n"+`"\xff\u202e\n"`+"\tCL.THROTTLE\t8\n<img src=x"))
	page.await("#most-refused", "ann\ttrial shadow\t3")
	page.await("#policies", `trial\s*SHADOW WINDOW 1 1h\s+4\s+3 in shadow`)
	if made := page.evaluate(`document.querySelectorAll("main script, main img").length`); made != "0" {
		t.Errorf("keys became %s elements", made)
	}

	testbed.Eventually(t, func() error {
		spend(client, "busy", 20)
		client.Must("CL.SAMPLE", "any", "100")
		return errors.Join(page.shows("#admitted", "[1-9]"), page.shows("#refused", "[1-9]"))
	})
	if lines := page.evaluate(`document.querySelectorAll("#chart polyline").length`); lines != "2" {
		t.Errorf("the chart has %s lines, want 2", lines)
	}

	const background = "getComputedStyle(document.body).backgroundColor"
	light := page.evaluate(background)
	page.emulate(360, 700, "dark")
	if page.evaluate(background) == light {
		t.Errorf("the background is %s in dark mode too", light)
	}
	if width := page.evaluate("document.documentElement.scrollWidth"); width != "360" {
		t.Errorf("the page is %s wide on a screen of 360", width)
	}

	leader.Kill()
	page.await("#nodes", regexp.QuoteMeta(leader.Addr)+`\s+down`)
	page.await("#health", "^Serving, 1 of 3 nodes down$")
	page.await("#refused-note", "nodes that are up")
	for _, node := range cluster.Others(viewed) {
		node.Kill()
	}
	page.await("#alert", "cannot serve.*majority")
	viewed.Kill()
	page.await("#health", "^Disconnected$")
	cluster.Start()
	page.await("#health", "^Healthy$")
	if len(page.complaints) > 0 {
		t.Errorf("the browser complained: %v", page.complaints)
	}
}
