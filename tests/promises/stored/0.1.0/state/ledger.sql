-- Written by version 0.1.0.
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE charges (data TEXT, row INTEGER, entry INTEGER, PRIMARY KEY (data, row));
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',2,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',4,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',5,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',7,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',9,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',11,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',13,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',16,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',17,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',22,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',24,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',27,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',29,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',30,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',32,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',34,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',36,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',37,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',38,3);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',12,7);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',14,7);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',18,7);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',19,7);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',25,7);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',31,7);
INSERT INTO "charges" VALUES('3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033',15,11);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, time TEXT, run TEXT, step INTEGER, recipient TEXT, kind TEXT,
    sha256 TEXT, bytes INTEGER, rules INTEGER, rows TEXT, exposed TEXT,
    UNIQUE (run, step, recipient, sha256));
INSERT INTO "entries" VALUES(1,'2026-12-29T23:39:53.788+00:00','6ed2b66f0ecf',0,'coordinator','Ready','9dc3defc981455398221f1a7a6038bc97b7faa27b111bb0b64b334ddf5485198',71,0,'[]','[]');
INSERT INTO "entries" VALUES(2,'2026-12-29T23:39:53.851+00:00','6ed2b66f0ecf',1,'coordinator','Begun','65e9b29a9bc057cabb266b823da7be97f442e05363e419c7b009be05a7467ed8',9,0,'[]','[]');
INSERT INTO "entries" VALUES(3,'2026-12-29T23:39:53.873+00:00','6ed2b66f0ecf',2,'south','Proposal','b7265a3a147d296b65157a2b95186bf80dba84304441d075c39dc3c475b2de6e',589,13,'[]','[2, 4, 5, 7, 9, 11, 13, 16, 17, 22, 24, 27, 29, 30, 32, 34, 36, 37, 38]');
INSERT INTO "entries" VALUES(4,'2026-12-29T23:39:53.873+00:00','6ed2b66f0ecf',2,'coordinator','Proposed','82cb0b6c8239aa1dad7532c6c719422d80de8c98439d37db2bd00cec51bb4a25',2,0,'[]','[]');
INSERT INTO "entries" VALUES(5,'2026-12-29T23:39:53.891+00:00','6ed2b66f0ecf',3,'south','Verdict','ffcea13081bc2ae72ec5e4979bfa86a7e590911327edd16df864cf0006dcf0ae',168,0,'[4, 7, 24]','[]');
INSERT INTO "entries" VALUES(6,'2026-12-29T23:39:53.891+00:00','6ed2b66f0ecf',3,'coordinator','Rebutted','2d88972e9536ba54deed37db380728b3c58eab9bca1d173ae523098b0774cdf5',2,0,'[]','[]');
INSERT INTO "entries" VALUES(7,'2026-12-29T23:39:53.906+00:00','6ed2b66f0ecf',4,'south','Proposal','02a67e22b1b285f81d01d5fed6c6a61756272a0d883c2aacaf880ea59d80f7b1',558,13,'[]','[4, 7, 9, 12, 13, 14, 17, 18, 19, 24, 25, 31, 32, 36, 37, 38]');
INSERT INTO "entries" VALUES(8,'2026-12-29T23:39:53.906+00:00','6ed2b66f0ecf',4,'coordinator','Proposed','82cb0b6c8239aa1dad7532c6c719422d80de8c98439d37db2bd00cec51bb4a25',2,0,'[]','[]');
INSERT INTO "entries" VALUES(9,'2026-12-29T23:39:53.918+00:00','6ed2b66f0ecf',5,'south','Verdict','29351d2acfb57971d8851443fb4eac8280321876ff5866d0326f67f4b3db3713',159,0,'[13, 22, 37]','[]');
INSERT INTO "entries" VALUES(10,'2026-12-29T23:39:53.918+00:00','6ed2b66f0ecf',5,'coordinator','Rebutted','047da525b8931691a621d885c817ad0e55dd2adce0d7df803729281769029bb5',2,0,'[]','[]');
INSERT INTO "entries" VALUES(11,'2026-12-29T23:39:53.931+00:00','6ed2b66f0ecf',6,'south','Proposal','22f45a0492d6fe7d6976f9681bb4abda233438b872672dac37174209c963ea47',473,10,'[]','[12, 15, 17, 18, 36, 37]');
INSERT INTO "entries" VALUES(12,'2026-12-29T23:39:53.931+00:00','6ed2b66f0ecf',6,'coordinator','Proposed','5b99316ef5c6941dbf8dcbdf0b4c7fe94ece22ae59a7c383b45aaa19d0264548',4,0,'[]','[]');
INSERT INTO "entries" VALUES(13,'2026-12-29T23:39:53.941+00:00','6ed2b66f0ecf',7,'south','Verdict','a7e8a2c62c2f0ba7cc59174ba464a1e272f75635efaf67c49dd936dbca83154e',93,0,'[32]','[]');
INSERT INTO "entries" VALUES(14,'2026-12-29T23:39:53.941+00:00','6ed2b66f0ecf',7,'coordinator','Rebutted','c3aefc14ee1131201d705d4da641e4729e40fcd15a0d80015a9deba1164959f9',2,0,'[]','[]');
INSERT INTO "entries" VALUES(15,'2026-12-29T23:39:53.953+00:00','6ed2b66f0ecf',8,'south','Proposal','3151c7a148b661f9db4bc8790df421b2e3ce094048109df50440c8765797fdbd',395,7,'[]','[2, 11, 16, 22, 27, 30, 34, 38]');
INSERT INTO "entries" VALUES(16,'2026-12-29T23:39:53.954+00:00','6ed2b66f0ecf',8,'coordinator','Proposed','e9b82f235fc9d7146665253a0be14e51dd0626efa82e21fb3115b9c553675173',4,0,'[]','[]');
INSERT INTO "entries" VALUES(17,'2026-12-29T23:39:53.963+00:00','6ed2b66f0ecf',9,'south','Verdict','634c91deddd5dbc853b69c7150cc59920aa4721e1d52eff76cbfe0d38836596d',10,0,'[]','[]');
INSERT INTO "entries" VALUES(18,'2026-12-29T23:39:53.963+00:00','6ed2b66f0ecf',9,'coordinator','Rebutted','c3aefc14ee1131201d705d4da641e4729e40fcd15a0d80015a9deba1164959f9',2,0,'[]','[]');
INSERT INTO "entries" VALUES(19,'2026-12-29T23:39:53.971+00:00','6ed2b66f0ecf',10,'coordinator','Proposed','430c0c4e4652189800774c572e360ae56f0245079e763c995751ba15ba25c454',2,0,'[]','[]');
INSERT INTO "entries" VALUES(20,'2026-12-29T23:39:53.977+00:00','6ed2b66f0ecf',11,'coordinator','Transcript','1a215905879c0685a1bbbaef7b06fa00142b605ad90d41e9ef6ff35d0de5633f',1486,43,'[]','[2, 4, 5, 7, 9, 11, 12, 13, 14, 15, 16, 17, 18, 19, 22, 24, 25, 27, 29, 30, 31, 32, 34, 36, 37, 38]');
INSERT INTO "entries" VALUES(21,'2026-12-29T23:39:53.985+00:00','6ed2b66f0ecf',12,'coordinator','Hypothesis','36d970ea7f2f7e61dcde4770893dafbf07478ba6a2a126787967b46c9dc1e34b',537,16,'[]','[2, 7, 11, 12, 13, 15, 16, 17, 18, 22, 24, 27, 30, 34, 36, 37, 38]');
INSERT INTO "entries" VALUES(22,'2026-12-29T23:39:53.997+00:00','6ed2b66f0ecf',13,'coordinator','Tallies','dd385aa07e0e3e17ea0da31819442db99473250a0ff2bf9a9b35aa5105a9be4c',44,0,'[]','[2, 5, 7, 11, 12, 13, 15, 16, 17, 18, 22, 24, 27, 29, 30, 34, 36, 37, 38]');
INSERT INTO "entries" VALUES(23,'2026-12-29T23:39:54.002+00:00','6ed2b66f0ecf',14,'coordinator','Spellings','8b8dbf6d5109051d671aa5a3e9a4bd4cd48ddd143bc7115d4a2da4bd24b8a565',73,0,'[]','[]');
INSERT INTO "entries" VALUES(24,'2026-12-29T23:39:54.010+00:00','6ed2b66f0ecf',15,'coordinator','Assessment','73d93382924fcccdca111b4fba16879d36c0e6fe1c28a3f94512ac4959ee3d71',28,0,'[]','[]');
INSERT INTO "entries" VALUES(25,'2026-12-29T23:39:54.056+00:00','78405758a22a',0,'coordinator','Refusal','681251194ffb4863e4e79df82900b05744859a78813c3e09faefd337ce5ce2cd',70,0,'[]','[]');
INSERT INTO "entries" VALUES(26,'2026-12-29T23:39:54.092+00:00','38bfb42de650',0,'coordinator','Ready','9dc3defc981455398221f1a7a6038bc97b7faa27b111bb0b64b334ddf5485198',71,0,'[]','[]');
INSERT INTO "entries" VALUES(27,'2026-12-29T23:39:54.136+00:00','38bfb42de650',1,'coordinator','Begun','f008abdfefeeceafef48e876ab240daff300f954a0b70cc01d73372d0b62063f',12,0,'[]','[]');
INSERT INTO "entries" VALUES(28,'2026-12-29T23:39:54.152+00:00','38bfb42de650',2,'south','Proposal','b7265a3a147d296b65157a2b95186bf80dba84304441d075c39dc3c475b2de6e',589,13,'[]','[2, 4, 5, 7, 9, 11, 13, 16, 17, 22, 24, 27, 29, 30, 32, 34, 36, 37, 38]');
INSERT INTO "entries" VALUES(29,'2026-12-29T23:39:54.152+00:00','38bfb42de650',2,'coordinator','Proposed','82cb0b6c8239aa1dad7532c6c719422d80de8c98439d37db2bd00cec51bb4a25',2,0,'[]','[]');
INSERT INTO "entries" VALUES(30,'2026-12-29T23:39:54.166+00:00','38bfb42de650',3,'south','Verdict','ffcea13081bc2ae72ec5e4979bfa86a7e590911327edd16df864cf0006dcf0ae',168,0,'[4, 7, 24]','[]');
INSERT INTO "entries" VALUES(31,'2026-12-29T23:39:54.166+00:00','38bfb42de650',3,'coordinator','Rebutted','2d88972e9536ba54deed37db380728b3c58eab9bca1d173ae523098b0774cdf5',2,0,'[]','[]');
CREATE TABLE runs (
    run TEXT, sites TEXT, strategy TEXT, data TEXT, time TEXT,
    last_entry INTEGER,  -- where the ledger stood when the run began with these sites
    PRIMARY KEY (run, sites));
INSERT INTO "runs" VALUES('6ed2b66f0ecf','["north", "south"]','radi','3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033 id3 5 True 60','2026-12-29T23:39:53.793+00:00',1);
INSERT INTO "runs" VALUES('38bfb42de650','["north", "south"]','radi','3c38be08d0642887874d015d71daf4b2c39eabf1a6b553d3dbf980f73898c033 paused 5 True 60','2026-12-29T23:39:54.105+00:00',26);
CREATE TRIGGER no_update_runs BEFORE update ON runs BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_runs BEFORE delete ON runs BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_entries BEFORE update ON entries BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_entries BEFORE delete ON entries BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_update_charges BEFORE update ON charges BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER no_delete_charges BEFORE delete ON charges BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
COMMIT;
PRAGMA user_version = 1;
