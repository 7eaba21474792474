package container

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"maps"
	"slices"

	"github.com/ngxproof/ngxproof/internal/finding"
	"github.com/ngxproof/ngxproof/internal/source"
)

// A doubt is something that could not be followed. It becomes a Gap if the config depends on it.
type doubt struct {
	reason string
	at     source.Pos
	// on is what it depends on, unless that is everything in the Spec, or all of the Spec that is unread.
	on                 []string
	everything, unread bool
	// system says that it is about the ordinary files of a known image.
	system bool
	// listing is what is known of an output that names the variables of the environment, or is nil.
	listing *listing
}

// A dependence is a doubt that the config depends on. shown is as for a Gap.
type dependence struct {
	*doubt
	shown bool
}

// unfollowed gives the doubt about a command, which may read anything that the container has.
func unfollowed(at source.Pos, format string, args ...any) *doubt {
	return &doubt{reason: fmt.Sprintf(format, args...), at: at, everything: true}
}

// cast puts in doubt all that the container's user may write at and below a place.
func (m *machine) cast(why *doubt, from place) {
	m.files.walk(from, func(at place) {
		m.work++
		if n := at.node; !n.builtin && (n.doubt == nil || n.doubt.system) && m.writable(at).Answer != No {
			n.doubt = why
		}
	})
}

// lose notes a command that may do anything.
func (m *machine) lose(why *doubt) {
	if !m.building {
		m.lost = why
	}
	m.cast(why, m.files.find("/", true))
}

// gaps gives the doubts as Gaps, each once and in order. read holds the inputs that the config is made from.
func (m *machine) gaps(doubts []dependence, read map[*input]bool) []Gap {
	var gaps []Gap
	var everything []byte
	seen := map[finding.Unknown]int{}
	for _, d := range doubts {
		gap := Gap{Unknown: finding.Unknown{Reason: d.reason, Pos: d.at}, Shown: d.shown}
		if i, ok := seen[gap.Unknown]; ok {
			gaps[i].Shown = gaps[i].Shown && d.shown
			continue
		}
		seen[gap.Unknown] = len(gaps)
		h := digester{sha256.New()}
		switch {
		case d.everything:
			if everything == nil {
				h.spec(m.spec)
				everything = h.Sum(nil)
			}
			copy(gap.Digest[:], everything)
		case d.unread:
			h.unread(m, read)
			h.Sum(gap.Digest[:0])
		default:
			h.words(d.on...)
			h.Sum(gap.Digest[:0])
		}
		gaps = append(gaps, gap)
	}
	slices.SortFunc(gaps, func(a, b Gap) int { return cmp.Or(a.Compare(b.Pos), cmp.Compare(a.Reason, b.Reason)) })
	return gaps
}

// A digester hashes what a container is given, and never where that is written.
type digester struct{ hash.Hash }

func (h digester) words(words ...string) {
	fmt.Fprintf(h, "%d;", len(words))
	for _, word := range words {
		fmt.Fprintf(h, "%d:%s", len(word), word)
	}
}

func (h digester) env(env []Variable) {
	last := map[string]Variable{}
	for _, v := range env {
		last[v.Name] = v
	}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		h.words("env", name, last[name].Text, fmt.Sprint(last[name].Unknown))
	}
}

func (h digester) file(name string, f File) {
	h.words("file", name, f.Data, fmt.Sprint(f.Unknown, f.NoExec))
}

func (h digester) files(files map[string]File) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		h.file(name, files[name])
	}
}

// frame covers a Spec but for the files that it supplies.
func (h digester) frame(spec Spec) {
	h.words(spec.Image.Text, spec.User.Text, spec.WorkDir, spec.UnseenSource, fmt.Sprint(spec.UnseenEnv.File != "", spec.ReadOnlyRoot.File != ""))
	for _, words := range [][]Word{spec.Entrypoint, spec.Args} {
		h.words(fmt.Sprint(words == nil))
		for _, w := range words {
			h.words("word", w.Text)
		}
	}
	h.env(spec.Env)
	for _, layer := range spec.Layers {
		h.words(append([]string{"layer", layer.Run, layer.Source, layer.WorkDir, fmt.Sprint(layer.Owned)}, layer.Unknown...)...)
		h.env(layer.Env)
	}
	for _, mount := range spec.Mounts {
		h.words("mount", mount.At.Text, mount.Volume, mount.SubPath, mount.Source, fmt.Sprint(mount.Unknown, mount.ReadOnly))
	}
	for _, init := range spec.Init {
		h.words("init")
		h.spec(init)
	}
}

func (h digester) spec(spec Spec) {
	h.frame(spec)
	for _, layer := range spec.Layers {
		h.words("layer")
		h.files(layer.Files)
	}
	for _, mount := range spec.Mounts {
		h.words("mount")
		h.files(mount.Files)
	}
}

// unread covers all that an unknown image may act on, but for the files that the config itself shows.
func (h digester) unread(m *machine, read map[*input]bool) {
	h.frame(m.spec)
	for _, in := range m.inputs {
		if read[in] {
			h.words(in.Path)
		} else {
			h.file(in.Path, in.File)
		}
	}
}
