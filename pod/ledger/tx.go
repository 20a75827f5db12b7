package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// ErrNotFound says that the ledger has no such row.
var ErrNotFound = errors.New("not in the ledger")

// Tx is one View or Update. Packages with tables of their own use its SQL methods.
type Tx struct {
	*session
	now      time.Time
	moved    []job.Job
	payloads map[payloadKey]job.Payload
	appended []Record
	head     Record // the chain's newest record, if it is known
}

// Now is the time of everything that the transaction does.
func (tx *Tx) Now() time.Time { return tx.now }

// session is one connection and the statements prepared on it.
type session struct {
	db         *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func (s *session) prepare(query string) (statement *sql.Stmt, err error) {
	if s.conn == nil {
		if s.conn, err = s.db.Conn(context.Background()); err != nil {
			return nil, err
		}
		s.statements = map[string]*sql.Stmt{}
	}
	if statement = s.statements[query]; statement != nil {
		return statement, nil
	}
	if statement, err = s.conn.PrepareContext(context.Background(), query); err != nil {
		return nil, err
	}
	s.statements[query] = statement
	return statement, nil
}

func (s *session) close() {
	for _, statement := range s.statements {
		statement.Close()
	}
	if s.conn != nil {
		s.conn.Close()
	}
}

// Exec runs a statement. Statements stay prepared, so values go in args, never in the query.
func (s *session) Exec(query string, args ...any) error {
	_, err := s.exec(query, args...)
	return err
}

func (s *session) exec(query string, args ...any) (sql.Result, error) {
	statement, err := s.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.Exec(args...)
}

// Get scans a query's first row into columns, or returns ErrNotFound.
func (s *session) Get(columns []any, query string, args ...any) error {
	statement, err := s.prepare(query)
	if err != nil {
		return err
	}
	if err = statement.QueryRow(args...).Scan(columns...); errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// Each scans every row of a query into columns and then calls visit.
func (s *session) Each(columns []any, visit func() error, query string, args ...any) error {
	statement, err := s.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// orZero is for rows whose absence means nothing has happened yet.
func orZero(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Millis stores a time as Unix milliseconds, and the zero time as NULL.
type Millis struct{ *time.Time }

// Value writes the time.
func (m Millis) Value() (driver.Value, error) {
	if m.IsZero() {
		return nil, nil
	}
	return m.UnixMilli(), nil
}

// Scan reads the time.
func (m Millis) Scan(stored any) error {
	*m.Time = time.Time{}
	if millis, set := stored.(int64); set {
		*m.Time = time.UnixMilli(millis).UTC()
	}
	return nil
}

// hex32 stores a hash or a preimage in hex, and a zero one as NULL.
type hex32 struct{ value *[32]byte }

func (h hex32) Value() (driver.Value, error) {
	if hash := protocol.Hash(*h.value); !hash.IsZero() {
		return hash.String(), nil
	}
	return nil, nil
}

func (h hex32) Scan(stored any) (err error) {
	*h.value = [32]byte{}
	if stored != nil {
		*h.value, err = protocol.ParseHash(fmt.Sprint(stored))
	}
	return err
}
