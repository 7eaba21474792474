package objects

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ngxproof/ngxproof/internal/check/rule"
	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/kube"
	"github.com/ngxproof/ngxproof/internal/kube/schema"
)

var unsplitCommand = &rule.Rule{
	ID:       "unsplit-command",
	Severity: finding.Error,
	Doc: `A command and its arguments are one string, which is taken for the name of a program.

No shell reads the command of a container, a probe or a hook. Give each word an item of
its own, or run the string with sh -c.`,
	Bad:  webPod + "      command: [\"web --port 8080\"]\n",
	Good: webPod + "      command: [web, --port, \"8080\"]\n",
	Target: eachContainer(func(p *rule.Pass, pod *kube.Pod, container *kube.Node) {
		container.Walk(func(n *kube.Node) {
			if n.Key != "command" || len(n.Items()) == 0 {
				return
			}
			// Only the program is quoted, as an argument may be a password. A path on Windows may have spaces.
			program := n.Children[0]
			if words := strings.Fields(program.Value); len(words) > 1 && !strings.Contains(words[0], `:\`) && !strings.Contains(words[0], ":/") && !unsettled(&kube.Node{Value: words[0]}) {
				p.Report(program.Pos, "a command of the container %q has %q and its arguments in one item, and no program has that name", container.Get("name"), words[0]).
					In(pod.Owner).Fix("give each word its own item, or put sh and -c before it")
			}
		})
	}),
}

var duplicateEnv = &rule.Rule{
	ID:       "duplicate-env",
	Severity: finding.Warning,
	Doc: `A container sets one variable twice.

The last wins. Server-side apply refuses the object, and a patch that removes one of the
two removes both. Keep one.`,
	Bad:  webPod + "      env:\n        - {name: MODE, value: fast}\n        - {name: MODE, value: safe}\n",
	Good: webPod + "      env:\n        - {name: MODE, value: safe}\n",
	Target: eachContainer(func(p *rule.Pass, pod *kube.Pod, container *kube.Node) {
		seen := map[string]*kube.Node{}
		for _, variable := range container.Get("env").Items() {
			name := variable.Get("name")
			if earlier := seen[name.String()]; earlier != nil {
				p.Report(name.Pos, "the variable %s is also set at %s: this value wins, and server-side apply refuses the object", name.Value, earlier.Pos).
					In(pod.Owner).Fix("keep one of the two")
			}
			seen[name.String()] = name
		}
	}),
}

var envReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\$|\$\(([\w.-]+)\)`) })

var unexpandedEnv = &rule.Rule{
	ID:       "unexpanded-env",
	Severity: finding.Warning,
	Doc: `A variable refers to one that is set after it, so the reference stays as it is written.

The kubelet expands $(NAME) only from the variables above. Move the other one up.`,
	Bad:  webPod + "      env:\n        - {name: URL, value: \"http://$(HOST)\"}\n        - {name: HOST, value: api}\n",
	Good: webPod + "      env:\n        - {name: HOST, value: api}\n        - {name: URL, value: \"http://$(HOST)\"}\n",
	Target: eachContainer(func(p *rule.Pass, pod *kube.Pod, container *kube.Node) {
		variables, place := container.Get("env").Items(), map[string]int{}
		for i, variable := range slices.Backward(variables) {
			place[variable.Get("name").String()] = i
		}
		for i, variable := range variables {
			value := variable.Get("value")
			for _, match := range envReference().FindAllStringSubmatch(value.String(), -1) {
				if match[1] != "" && place[match[1]] > i {
					p.Report(value.Pos, "the variable %s uses %s, which is set only after it, and so is not expanded", variable.Get("name"), match[0]).
						In(pod.Owner).Fix("move %s above %s", match[1], variable.Get("name"))
				}
			}
		}
	}),
}

const (
	// leastMemory is what a container runtime needs to start anything, in bytes.
	leastMemory = 4 << 20
	// mostCores is more than nearly any node has.
	mostCores = 99
)

var wrongUnit = &rule.Rule{
	ID:       "wrong-unit",
	Severity: finding.Error,
	Doc: `A number is valid, and means something else than it seems to.

Memory of 512m is half a byte, and a cpu of 500 is five hundred cores: the pod cannot
start, or be scheduled. A file mode of 400 is decimal, and gives 0620. Write 512Mi, 500m
and 0400.`,
	Bad:  webPod + "      resources:\n        limits: {memory: 512m}\n",
	Good: webPod + "      resources:\n        limits: {memory: 512Mi}\n",
	Target: func(p *rule.Pass) {
		eachContainer(checkAmounts)(p)
		for _, pod := range p.Objects.Pods() {
			pod.Spec.Get("volumes").Walk(func(n *kube.Node) {
				if mode, _ := n.Int(); (n.Key == "defaultMode" || n.Key == "mode") && slices.Contains([]int64{400, 440, 444, 500}, mode) {
					p.Report(n.Pos, "%s: %d is decimal, and gives the files the mode 0%o", n.Key, mode, mode).In(pod.Owner).As(finding.Warning).Fix("write 0%d", mode)
				}
			})
		}
	},
}

func checkAmounts(p *rule.Pass, pod *kube.Pod, container *kube.Node) {
	for _, bound := range container.Get("resources").Fields() {
		for _, amount := range bound.Fields() {
			q, _ := schema.Quantity(amount)
			number, value := strings.TrimRight(amount.Value, "mMGiKk"), q.AsApproximateFloat64()
			var r *rule.Report
			switch {
			case amount.Key == "memory" && value > 0 && (value < leastMemory && bound.Key == "limits" || value < 1<<15 && !strings.HasSuffix(amount.Value, "i")):
				r = p.Report(amount.Pos, "memory: %s is %g bytes, in which the container %q cannot run", amount.Value, value, container.Get("name")).Fix("write %sMi", number)
			case amount.Key == "cpu" && value > mostCores:
				r = p.Report(amount.Pos, "cpu: %s is %.0f cores, more than a node has for the container %q", amount.Value, value, container.Get("name")).Fix("write %sm", number)
			default:
				continue
			}
			// Too low a request, and too high a limit, keep nothing from running.
			if r.In(pod.Owner); (amount.Key == "memory") != (bound.Key == "limits") {
				r.As(finding.Warning)
			}
		}
	}
}

// defaultGracePeriod is that of a pod, in seconds.
const defaultGracePeriod = "30"

var sleepCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:\S*sh -c )?(?:/\S*/)?sleep (\d+)s?(?:$|\s*[;&])`)
})

var shortGracePeriod = &rule.Rule{
	ID:       "short-grace-period",
	Severity: finding.Warning,
	Doc: `A preStop hook sleeps through the pod's whole grace period.

The period starts before the hook, so the container is killed with its connections open.
Raise terminationGracePeriodSeconds above the sleep and the longest request.`,
	Bad:  webPod + "      lifecycle: {preStop: {exec: {command: [sleep, \"45\"]}}}\n",
	Good: webPod + "      lifecycle: {preStop: {exec: {command: [sleep, \"45\"]}}}\n  terminationGracePeriodSeconds: 75\n",
	Target: eachContainer(func(p *rule.Pass, pod *kube.Pod, container *kube.Node) {
		hook := container.Get("lifecycle", "preStop")
		if hook == nil {
			return
		}
		at, seconds := hook.Nearest("sleep", "seconds"), hook.Get("sleep", "seconds").String()
		var words []string
		for _, word := range hook.Get("exec", "command").Items() {
			words = append(words, strings.TrimSpace(word.Value))
		}
		if match := sleepCommand().FindStringSubmatch(strings.Join(words, " ")); match != nil {
			at, seconds = hook.Nearest("exec", "command"), match[1]
		}
		grace := pod.Spec.Get("terminationGracePeriodSeconds")
		sleep, _ := strconv.Atoi(seconds) // No sleep is 0.
		if period, err := strconv.Atoi(cmp.Or(grace.String(), defaultGracePeriod)); err == nil && sleep > 0 && sleep >= period {
			p.Report(cmp.Or(grace.At(), at), "the preStop hook of the container %q sleeps for %d s, and terminationGracePeriodSeconds is %d: it is killed before it can finish its requests",
				container.Get("name"), sleep, period).In(pod.Owner).Fix("raise terminationGracePeriodSeconds above %d", sleep)
		}
	}),
}
