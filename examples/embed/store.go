package main

import (
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/berth-scheduler/berth"
)

var (
	recordsBucket = []byte("records") // the Scheduler's
	resultsBucket = []byte("results") // how each job ended, which the Scheduler forgets
)

// A store is the manager's database.
type store struct {
	db *bolt.DB
	// unsaved results go into the transaction that deletes their apps, so a job is always in one bucket or the other.
	unsaved map[string]string
}

func openStore(path string) (*store, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: 3 * time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another manager has %s open", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &store{db, map[string]string{}}, db.Update(func(tx *bolt.Tx) error {
		_, errRecords := tx.CreateBucketIfNotExists(recordsBucket)
		_, errResults := tx.CreateBucketIfNotExists(resultsBucket)
		return errors.Join(errRecords, errResults)
	})
}

// write is for Scheduler.Save.
func (s *store) write(records []berth.Record) error {
	err := s.db.Update(func(tx *bolt.Tx) (err error) {
		bucket := tx.Bucket(recordsBucket)
		for _, r := range records {
			if r.Value == nil {
				err = errors.Join(err, bucket.Delete([]byte(r.Key)))
			} else {
				err = errors.Join(err, bucket.Put([]byte(r.Key), r.Value))
			}
		}
		for job, result := range s.unsaved {
			err = errors.Join(err, tx.Bucket(resultsBucket).Put([]byte(job), []byte(result)))
		}
		return err
	})
	if err == nil {
		clear(s.unsaved)
	}
	return err
}

// facts is for berth.Restore.
func (s *store) facts() (facts berth.Facts, err error) {
	err = s.db.View(func(tx *bolt.Tx) (err error) {
		facts, err = berth.ReadRecords(func(yield func(string, []byte) bool) {
			cursor := tx.Bucket(recordsBucket).Cursor()
			for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
				if !yield(string(key), value) {
					return
				}
			}
		})
		return err
	})
	return facts, err
}

func (s *store) isOver(job string) (over bool, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		over = tx.Bucket(resultsBucket).Get([]byte(job)) != nil
		return nil
	})
	return over, err
}
