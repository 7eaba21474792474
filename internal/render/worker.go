package render

import (
	"bufio"
	"context"
	"encoding/gob"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/ngxproof/ngxproof/internal/render/job"
	"github.com/ngxproof/ngxproof/internal/source"
)

// workerName is the name under which our own program is started as a worker.
const workerName = "ngxproof-render"

// exitBusy is the exit code of a worker that has used up its processor time.
const exitBusy = 9

// A toWorker is a spec to render, or the answer to the worker's last question.
type toWorker struct {
	Spec   *job.Spec
	Dir    string
	Env    job.Env
	Limits Limits
	Answer answer
}

// A fromWorker is a question, or the result.
type fromWorker struct {
	Question *question
	Result   job.Result
}

// Init must come first in main, and in a TestMain whose tests use a Pool. In a worker it does not return.
func Init() {
	if os.Args[0] != workerName {
		return
	}
	// Standard output is left to the libraries, which sometimes print.
	const requests, replies = 3, 4
	syscall.CloseOnExec(requests)
	syscall.CloseOnExec(replies)
	// A render is short and leaves only garbage.
	debug.SetGCPercent(400)
	// One thread renders and one collects. The stack of each further one would count against the memory.
	runtime.GOMAXPROCS(2)
	w := &worker{inbox: make(chan toWorker), out: gob.NewEncoder(os.NewFile(replies, "replies"))}
	go w.receive(os.NewFile(requests, "requests"))
	for order := range w.inbox {
		w.send(fromWorker{Result: *w.render(order)})
	}
}

type worker struct {
	inbox chan toWorker
	// asking keeps a question and its answer together.
	asking sync.Mutex
	out    *gob.Encoder
}

// receive ends the process when the parent goes, even in the middle of a template.
func (w *worker) receive(pipe *os.File) {
	for in := gob.NewDecoder(bufio.NewReader(pipe)); ; {
		var message toWorker
		if in.Decode(&message) != nil {
			os.Exit(0)
		}
		w.inbox <- message
	}
}

func (w *worker) send(message fromWorker) {
	if err := w.out.Encode(message); err != nil {
		panic(err)
	}
}

func (w *worker) render(order toWorker) *job.Result {
	ctx, done := context.WithCancel(context.Background())
	defer done()
	order.Limits.enforce(ctx)
	answers := map[question]answer{}
	files := remoteFS{dir: order.Dir, ask: func(q question) answer {
		w.asking.Lock()
		defer w.asking.Unlock()
		if _, known := answers[q]; !known {
			w.send(fromWorker{Question: &q})
			answers[q] = (<-w.inbox).Answer
		}
		return answers[q]
	}}
	return InProcess(source.NewRepo(files, order.Dir), order.Env)(ctx, *order.Spec)
}

// Limits bound one render.
type Limits struct {
	// Processor is time spent computing, so that a busy machine fails no render. Wait also counts downloads.
	Processor, Wait time.Duration
	Memory          int64
}

// DefaultLimits are several times what the largest public charts need.
var DefaultLimits = Limits{Processor: 30 * time.Second, Wait: 10 * time.Minute, Memory: 2 << 30}

// enforce ends this process if it passes the limits before ctx ends.
func (l Limits) enforce(ctx context.Context) {
	debug.SetMemoryLimit(l.Memory / 2)
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: uint64(l.Memory), Max: uint64(l.Memory)}) // macOS may refuse.
	deadline := processorTime() + l.Processor
	go func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			if processorTime() > deadline {
				os.Exit(exitBusy)
			}
		}
	}()
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
