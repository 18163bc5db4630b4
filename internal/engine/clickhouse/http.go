package clickhouse

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"

	"readgate/internal/engine"
	"readgate/internal/fault"
)

const rowFormat = "RowBinaryWithNamesAndTypes"

var keepAliveTimeout = regexp.MustCompile(`timeout=(\d+)`)

// post writes to the connection itself, since net/http's client either sends a
// request again after any break, or fails it when an idle connection has been
// dropped. No redirect or proxy takes the password to another host.
func (c *connection) post(at endpoint, r request, format string) (*http.Response, error) {
	options := url.Values{"default_format": {format}, "query_id": {r.id}}
	if at.database != "" {
		options.Set("database", at.database)
	}
	for name, text := range r.settings {
		options.Set(name, text)
	}
	for name, text := range r.parameters {
		options.Set("param_"+name, text)
	}
	target := url.URL{Scheme: "http", Host: at.address, Path: "/" + at.path, RawQuery: options.Encode()}
	post, err := http.NewRequest(http.MethodPost, target.String(), strings.NewReader(r.sql))
	if err != nil {
		return nil, engine.BadURL("the host is malformed")
	}
	post.SetBasicAuth(at.user, at.password)
	post.Header.Set("User-Agent", "readgate")
	if err := post.Write(c); err != nil {
		return nil, err
	}
	return http.ReadResponse(c.in, post)
}

// noteExpiry retires the connection a second before the server would, so that
// no request crosses its close.
func (c *connection) noteExpiry(response *http.Response) {
	lifetime := time.Minute
	if match := keepAliveTimeout.FindStringSubmatch(response.Header.Get("Keep-Alive")); match != nil {
		seconds, _ := strconv.Atoi(match[1]) // they are digits
		lifetime = time.Duration(seconds-1) * time.Second
	}
	if response.Close {
		lifetime = 0
	}
	c.expires = time.Now().Add(lifetime)
}

// sendHTTP sends a request, and decodes its rows.
func (db *database) sendHTTP(ctx context.Context, r request, to *receiver) error {
	return db.fetch(ctx, r, rowFormat, to, func(body *bufio.Reader) error { return readRows(body, r.zone, to) })
}

// fetch has read decode a result, and then waits for its end.
func (db *database) fetch(
	ctx context.Context, r request, format string, to *receiver, read func(*bufio.Reader) error,
) error {
	return db.use(ctx, func(c *connection) error {
		response, err := c.post(db.endpoint, r, format) //nolint:bodyclose // Close would read an endless body
		if err != nil {
			return err
		}
		defer c.noteExpiry(response)
		return readResponse(response, format, to, read)
	})
}

func readResponse(response *http.Response, format string, to *receiver, read func(*bufio.Reader) error) (err error) {
	if response.StatusCode != http.StatusOK {
		response.Close = true // some of the body may stay unread
		return refusalIn(response)
	}
	body := &resultBody{rest: bufio.NewReaderSize(response.Body, 2*maxComplaintBytes), tag: response.Header.Get("X-ClickHouse-Exception-Tag")}
	if response.Header.Get("X-ClickHouse-Format") == format {
		err = read(bufio.NewReader(body))
	} else {
		to.fail(fault.New(fault.DB, "the server sent no rows that can be read").WithHint("Remove any FORMAT clause, and check the port in the URL."))
	}
	if _, undecodable := errors.AsType[*fault.Error](err); undecodable {
		to.fail(err)
	}
	if _, rest := io.Copy(io.Discard, body); rest != nil {
		response.Close = true // a failed result ends without its last chunk
		return rest
	}
	return err
}

// maxComplaintBytes is more than the server writes of an error in mid-result.
const maxComplaintBytes = 32 << 10

var (
	complaintText = regexp.MustCompile(`(?s)Code: (\d+)\. (?:DB::\w+: )?(.*?)(?:\n\d+ \w+\r\n__exception__\r\n)?$`)
	// untaggedComplaint is how servers that send no tag end a failed result.
	untaggedComplaint = regexp.MustCompile(`(?s)(?:\r\n)?(?:__exception__\r\n)?Code: \d+\. DB::\w+: .*\(version [^\n]*\)\r?\n$`)
)

func complaintIn(text []byte) error {
	match := complaintText.FindSubmatch(text)
	if match == nil {
		return nil
	}
	code, _ := strconv.ParseInt(string(match[1]), 10, 32) // 0 stands for an unknown code
	return &proto.Exception{Code: int32(code), Message: strings.ToValidUTF8(string(match[2]), "?")}
}

// refusalIn quotes no page but the server's own, since a proxy's may echo the request.
func refusalIn(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxComplaintBytes)) // what came is enough
	if complaint := complaintIn(text); complaint != nil {
		return complaint
	}
	if code, err := strconv.ParseInt(response.Header.Get("X-ClickHouse-Exception-Code"), 10, 32); err == nil {
		return &proto.Exception{Code: int32(code), Message: "the query failed with code " + strconv.FormatInt(code, 10)}
	}
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		return engine.LoginFailed()
	}
	return fault.New(fault.DB, "no connection: the server answered with HTTP status %d", response.StatusCode).
		WithHint(
			"Check the port, the TLS options and any proxy's path. The native port needs clickhouse+native://.",
		).Because(fault.Unreachable, "")
}

// resultBody holds the end of a response back until it is known. A server that
// fails in mid-result appends its complaint, which must not be decoded as rows.
type resultBody struct {
	rest *bufio.Reader
	tag  string // a random word that marks the complaint, so that no value can imitate one
	tail []byte
	err  error // follows tail
}

func (b *resultBody) Read(p []byte) (int, error) {
	if b.err == nil {
		ahead, err := b.rest.Peek(maxComplaintBytes + 1)
		if err == nil {
			return b.rest.Read(p[:min(len(p), b.rest.Buffered()-maxComplaintBytes)])
		}
		b.tail, b.err = ahead, err
		if start := b.complaintStart(); start >= 0 {
			b.tail, b.err = ahead[:start], cmp.Or(complaintIn(ahead[start:]), io.ErrUnexpectedEOF)
		} else if !errors.Is(err, io.EOF) {
			b.tail = nil
		}
	}
	if len(b.tail) == 0 {
		return 0, b.err
	}
	n := copy(p, b.tail)
	b.tail = b.tail[n:]
	return n, nil
}

func (b *resultBody) complaintStart() int {
	if b.tag != "" {
		return bytes.Index(b.tail, []byte("\r\n__exception__\r\n"+b.tag))
	}
	if found := untaggedComplaint.FindIndex(b.tail); found != nil {
		return found[0]
	}
	return -1
}
