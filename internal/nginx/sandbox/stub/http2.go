package stub

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/ngxproof/ngxproof/internal/traffic"
)

// headerTableSize is the size of HPACK's table until a peer sets another.
const headerTableSize = 4096

func serveHTTP2(in *bufio.Reader, out io.Writer, handle Handler) error {
	if _, err := in.Discard(len(http2.ClientPreface)); err != nil {
		return err
	}
	framer := http2.NewFramer(out, in)
	stream, fields, err := readFields(framer)
	if err != nil {
		return err
	}
	answer := handle(requestOf(fields))
	if answer.Status == 0 {
		return nil
	}
	return errors.Join(framer.WriteSettings(), framer.WriteSettingsAck(), framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: stream, BlockFragment: answer.block(), EndHeaders: true, EndStream: true,
	}))
}

// readFields reads the first block of headers. The framer's own decoding would refuse odd values.
func readFields(framer *http2.Framer) (stream uint32, fields []hpack.HeaderField, err error) {
	var block []byte
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return 0, nil, err
		}
		part, ok := frame.(interface {
			HeaderBlockFragment() []byte
			HeadersEnded() bool
		})
		if !ok {
			continue
		}
		if block = append(block, part.HeaderBlockFragment()...); part.HeadersEnded() {
			fields, err = hpack.NewDecoder(headerTableSize, nil).DecodeFull(block)
			return frame.Header().StreamID, fields, err
		}
	}
}

func requestOf(fields []hpack.HeaderField) Request {
	req := Request{Headers: traffic.Headers{}}
	for _, f := range fields {
		switch f.Name {
		case ":method":
			req.Method = f.Value
		case ":path":
			req.Target = f.Value
		case ":authority":
			req.Headers.Add("Host", f.Value)
		case ":scheme":
		default:
			req.Headers.Add(f.Name, strings.Trim(f.Value, " \t"))
		}
	}
	return req
}

// block encodes the answer without the dynamic table, which nginx does not keep.
func (a Answer) block() []byte {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, h := range append([]traffic.Header{{Name: ":status", Value: strconv.Itoa(a.Status)}}, a.Headers...) {
		_ = encoder.WriteField(hpack.HeaderField{Name: strings.ToLower(h.Name), Value: h.Value, Sensitive: true})
	}
	return block.Bytes()
}
