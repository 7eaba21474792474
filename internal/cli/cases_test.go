package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ngxproof/ngxproof/internal/nginx/nginxtest"
)

// The tests of this file see only what a script sees: arguments, JSON and the exit code.

const cases = "../../testdata/cases"

// eachCase runs a test on every match of a pattern under the recorded cases.
func eachCase(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	paths, err := filepath.Glob(filepath.Join(cases, pattern))
	if len(paths) == 0 {
		t.Fatalf("no case matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(strings.TrimSuffix(path, "/contract.yaml")), func(t *testing.T) {
			t.Parallel()
			test(t, path)
		})
	}
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// mustPass runs "ngxproof test", in which every case must pass.
func mustPass(t *testing.T, args ...string) {
	t.Helper()
	var result struct {
		Cases []struct {
			Name, Result        string
			Mismatches, Unknown json.RawMessage
		}
	}
	if code := runJSON(t, &result, append([]string{"test"}, args...)...); code != holds || len(result.Cases) == 0 {
		t.Errorf("%v: exit code %d with %d cases", args, code, len(result.Cases))
	}
	for _, c := range result.Cases {
		if c.Result != "pass" {
			t.Errorf("%s: %s %s%s", c.Name, c.Result, c.Mismatches, c.Unknown)
		}
	}
}

func TestRecordedContractsHoldOnTheModel(t *testing.T) {
	eachCase(t, "nginx/*", func(t *testing.T, dir string) { mustPass(t, dir) })
}

func TestRecordedContractsHoldOnNginx(t *testing.T) {
	nginx := nginxtest.Binary(t)
	eachCase(t, "nginx/*", func(t *testing.T, dir string) { mustPass(t, dir, "--against", "nginx", "--nginx", nginx) })
}

var controllerCases = []string{"ingress-nginx", "nginx-ingress", "gateway-fabric"}

func TestWhatControllersDidHoldsOnThePrediction(t *testing.T) {
	for _, controller := range controllerCases {
		t.Run(controller, func(t *testing.T) {
			eachCase(t, controller+"/*/contract.yaml", func(t *testing.T, file string) { mustPass(t, filepath.Dir(file)) })
		})
	}
}

func TestWhatControllersDidHoldsOnThePredictionInNginx(t *testing.T) {
	nginx := nginxtest.Binary(t)
	for _, controller := range controllerCases {
		t.Run(controller, func(t *testing.T) {
			eachCase(t, controller+"/*/contract.yaml", func(t *testing.T, file string) {
				mustPass(t, filepath.Dir(file), "--against", "nginx", "--nginx", nginx)
			})
		})
	}
}

// errorLines runs "ngxproof check", whose exit code must match the errors that it lists.
func errorLines(t *testing.T, file string) (lines []int) {
	t.Helper()
	var result struct {
		Findings []struct {
			Severity, File string
			Line           int
		}
	}
	code := runJSON(t, &result, "check", file)
	for _, f := range result.Findings {
		if f.Severity == "error" && f.File == filepath.Base(file) {
			lines = append(lines, f.Line)
		}
	}
	if want := min(len(lines), doesNotHold); code != want {
		t.Errorf("exit code %d, want %d: %+v", code, want, result)
	}
	return lines
}

func TestWhatNginxAcceptsIsNotRefused(t *testing.T) {
	eachCase(t, "syntax/accepted/*", func(t *testing.T, file string) {
		// One of them has a fault that nginx accepts, which check is to report. render fails only for a refusal.
		if code := runJSON(t, &struct{}{}, "render", file); code != holds {
			t.Errorf("exit code %d, with errors on lines %v", code, errorLines(t, file))
		}
	})
}

func TestWhatNginxRejectsHasAnErrorOnItsLine(t *testing.T) {
	recorded := map[string]string{}
	for row := range strings.Lines(string(readFile(t, cases, "syntax/expected.tsv"))) {
		columns := strings.Split(row, "\t")
		recorded[filepath.Base(columns[0])] = columns[1]
	}
	eachCase(t, "syntax/rejected/*", func(t *testing.T, file string) {
		want, err := strconv.Atoi(recorded[filepath.Base(file)])
		if err != nil {
			t.Fatal(err)
		}
		// Line 0 is an error for which nginx names no line.
		if lines := errorLines(t, file); lines == nil || want > 0 && !slices.Contains(lines, want) {
			t.Errorf("errors on lines %v, want one on line %d", lines, want)
		}
	})
}

// A shape is a request or an outcome, passed on as it was read.
type shape = map[string]any

type recordedPair struct {
	Verdict   string
	Witnesses []struct{ Request, Before, After shape }
	Unchanged []shape
}

func readPair(t *testing.T, dir string) (pair recordedPair) {
	t.Helper()
	if err := yaml.Unmarshal(readFile(t, dir, "pair.yaml"), &pair); err != nil {
		t.Fatal(err)
	}
	return pair
}

func writeContract(t *testing.T, cases []shape) (file string) {
	t.Helper()
	data, err := json.Marshal(shape{"apiVersion": "ngxproof.io/v1alpha1", "kind": "Contract", "spec": shape{"cases": cases}})
	if err != nil {
		t.Fatal(err)
	}
	file = filepath.Join(t.TempDir(), "contract.json")
	if err := os.WriteFile(file, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return file
}

type planResult struct {
	Verdict string
	Traffic []struct {
		Requests, Confirmation, Unconfirmed string
		Witness, Before, After              shape
		Matched                             *int
	}
	Unknown []struct{ Reason string }
}

// planPair runs "ngxproof plan", which must give the recorded verdict and its exit code.
func planPair(t *testing.T, dir string, flags ...string) (result planResult) {
	t.Helper()
	want := readPair(t, dir).Verdict
	code := runJSON(t, &result, append([]string{"plan", dir + "/before", dir + "/after", "--exit-code"}, flags...)...)
	if result.Verdict != want || code != map[string]int{"equivalent": holds, "changed": doesNotHold, "unknown": inconclusive}[want] {
		t.Errorf("verdict %s and exit code %d, want %s: %+v", result.Verdict, code, want, result)
	}
	return result
}

// replayed gives how many of the requests a plan counts.
func replayed(t *testing.T, dir string, requests ...shape) (matched int) {
	t.Helper()
	var cases []shape
	for _, request := range requests {
		cases = append(cases, shape{"request": request})
	}
	for _, change := range planPair(t, dir, "--nginx", "none", "--replay", writeContract(t, cases)).Traffic {
		if change.Matched == nil {
			t.Fatalf("%s has no count", change.Requests)
		}
		matched += *change.Matched
	}
	return matched
}

func TestReplayCountsEachWitnessAndNothingUnchanged(t *testing.T) {
	eachCase(t, "pairs/*", func(t *testing.T, dir string) {
		pair := readPair(t, dir)
		if n := replayed(t, dir, pair.Unchanged...); n != 0 {
			t.Errorf("%d unchanged requests are counted", n)
		}
		for _, w := range pair.Witnesses {
			if n := replayed(t, dir, w.Request); n != 1 {
				t.Errorf("%v is counted %d times", w.Request, n)
			}
		}
	})
}

// witnessesHold runs the recorded witnesses of a pair, and more cases, as contracts on both sides.
func witnessesHold(t *testing.T, dir string, before, after []shape, flags ...string) {
	t.Helper()
	for _, w := range readPair(t, dir).Witnesses {
		before, after = append(before, shape{"request": w.Request, "expect": w.Before}), append(after, shape{"request": w.Request, "expect": w.After})
	}
	if before != nil {
		mustPass(t, append([]string{dir + "/before", "--contract", writeContract(t, before)}, flags...)...)
		mustPass(t, append([]string{dir + "/after", "--contract", writeContract(t, after)}, flags...)...)
	}
}

func TestRecordedAndPrintedWitnessesHoldOnTheModel(t *testing.T) {
	eachCase(t, "pairs/*", func(t *testing.T, dir string) {
		var before, after []shape
		for _, c := range planPair(t, dir, "--nginx", "none").Traffic {
			before, after = append(before, shape{"request": c.Witness, "expect": c.Before}), append(after, shape{"request": c.Witness, "expect": c.After})
		}
		witnessesHold(t, dir, before, after)
	})
}

func TestNginxRefutesNoPair(t *testing.T) {
	nginx := nginxtest.Binary(t)
	eachCase(t, "pairs/*", func(t *testing.T, dir string) {
		witnessesHold(t, dir, nil, nil, "--against", "nginx", "--nginx", nginx)
		result := planPair(t, dir, "--nginx", nginx)
		for _, u := range result.Unknown {
			if strings.Contains(u.Reason, "refutes") {
				t.Error(u.Reason)
			}
		}
		confirmed := false
		for _, change := range result.Traffic {
			confirmed = confirmed || change.Confirmation == "confirmed"
		}
		if result.Verdict == "changed" && !confirmed {
			t.Errorf("no change is confirmed: %+v", result.Traffic)
		}
	})
}
