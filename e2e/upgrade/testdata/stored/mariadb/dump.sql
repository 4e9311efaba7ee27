/*M!999999\- enable the sandbox mode */ 

/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET @OLD_CHARACTER_SET_RESULTS=@@CHARACTER_SET_RESULTS */;
/*!40101 SET @OLD_COLLATION_CONNECTION=@@COLLATION_CONNECTION */;
/*!40101 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
/*!40103 SET TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
DROP TABLE IF EXISTS `allot_adoptions`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_adoptions` (
  `table_schema` varchar(64) NOT NULL,
  `table_name` varchar(64) NOT NULL,
  `column_name` varchar(64) NOT NULL,
  `biz_tag` varchar(64) NOT NULL,
  `stage` varchar(16) NOT NULL,
  `fence` bigint(20) NOT NULL,
  `native_id` bigint(20) NOT NULL,
  `own_limit` bigint(20) NOT NULL,
  PRIMARY KEY (`table_schema`,`table_name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_adoptions` WRITE;
/*!40000 ALTER TABLE `allot_adoptions` DISABLE KEYS */;
INSERT INTO `allot_adoptions` VALUES ('','orders','id','adopted','begun',7000000000000000000,0,0);
/*!40000 ALTER TABLE `allot_adoptions` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_imports`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_imports` (
  `system_name` varchar(16) NOT NULL,
  `biz_tag` varchar(64) NOT NULL,
  `sources` text NOT NULL,
  `source_table` varchar(300) NOT NULL,
  `source_name` varchar(255) NOT NULL,
  `source_id` bigint(20) NOT NULL,
  `fence` bigint(20) NOT NULL,
  `imported_ms` bigint(20) NOT NULL,
  PRIMARY KEY (`system_name`,`biz_tag`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_imports` WRITE;
/*!40000 ALTER TABLE `allot_imports` DISABLE KEYS */;
INSERT INTO `allot_imports` VALUES ('leaf','imported','','leaf_alloc','imported',6000000000000000000,6000000000001000000,1798909504578);
/*!40000 ALTER TABLE `allot_imports` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_leases`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_leases` (
  `worker` int(11) NOT NULL,
  `token` varchar(32) NOT NULL,
  `holder` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `from_ms` bigint(20) NOT NULL,
  `until_ms` bigint(20) NOT NULL,
  PRIMARY KEY (`worker`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_leases` WRITE;
/*!40000 ALTER TABLE `allot_leases` DISABLE KEYS */;
INSERT INTO `allot_leases` VALUES (0,'QEEYTF6LOM3ODAFCWKCAV4ONSV','vm:28613',1,1798910104628);
INSERT INTO `allot_leases` VALUES (1,'','vm:28699',1,1798909504891);
/*!40000 ALTER TABLE `allot_leases` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_schema_version`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_schema_version` (
  `version_id` bigint(20) NOT NULL,
  PRIMARY KEY (`version_id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_schema_version` WRITE;
/*!40000 ALTER TABLE `allot_schema_version` DISABLE KEYS */;
INSERT INTO `allot_schema_version` VALUES (0);
INSERT INTO `allot_schema_version` VALUES (1);
INSERT INTO `allot_schema_version` VALUES (2);
INSERT INTO `allot_schema_version` VALUES (3);
INSERT INTO `allot_schema_version` VALUES (4);
INSERT INTO `allot_schema_version` VALUES (5);
/*!40000 ALTER TABLE `allot_schema_version` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_serials`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_serials` (
  `tag_key` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `tag` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `pattern` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `digits` int(11) NOT NULL,
  `zone_name` varchar(64) NOT NULL,
  `reset_each` varchar(8) NOT NULL,
  `last_date` int(11) NOT NULL,
  `last_number` bigint(20) NOT NULL,
  `since_ms` bigint(20) NOT NULL,
  `revision` bigint(20) NOT NULL,
  PRIMARY KEY (`tag_key`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_serials` WRITE;
/*!40000 ALTER TABLE `allot_serials` DISABLE KEYS */;
INSERT INTO `allot_serials` VALUES ('daily','daily','ORD-{date}-{n}',6,'Asia/Shanghai','day',20270103,1211,0,3);
INSERT INTO `allot_serials` VALUES ('yearly','yearly','INV-{yyyy}-{n}',8,'UTC','year',20270102,4,0,2);
/*!40000 ALTER TABLE `allot_serials` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_server`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_server` (
  `id` int(11) NOT NULL,
  `server_identity` varchar(191) NOT NULL,
  `since_ms` bigint(20) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_server` WRITE;
/*!40000 ALTER TABLE `allot_server` DISABLE KEYS */;
INSERT INTO `allot_server` VALUES (1,'1:12133/1798909504',0);
/*!40000 ALTER TABLE `allot_server` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_snowflake`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_snowflake` (
  `id` int(11) NOT NULL,
  `layout` varchar(191) NOT NULL,
  `since_ms` bigint(20) NOT NULL,
  `fence_ms` bigint(20) NOT NULL,
  `spare_fence_ms` bigint(20) NOT NULL,
  `revision` bigint(20) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_snowflake` WRITE;
/*!40000 ALTER TABLE `allot_snowflake` DISABLE KEYS */;
INSERT INTO `allot_snowflake` VALUES (1,'time=41,worker=5,sequence=7,clock=0,tick=1ms,epoch=2024-01-01T00:00:00Z',0,0,0,2);
/*!40000 ALTER TABLE `allot_snowflake` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_tickets`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_tickets` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `trip` bigint(20) DEFAULT NULL,
  `origin` varchar(191) DEFAULT NULL,
  `range_after` bigint(20) DEFAULT NULL,
  `range_last` bigint(20) DEFAULT NULL,
  `range_size` bigint(20) DEFAULT NULL,
  `range_ms` bigint(20) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=1000000000000000004 DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_tickets` WRITE;
/*!40000 ALTER TABLE `allot_tickets` DISABLE KEYS */;
INSERT INTO `allot_tickets` VALUES (-1,NULL,'1:12133/1798909504/1798909504',1000000000000000000,1000000000000001000,1000,1798909504834);
INSERT INTO `allot_tickets` VALUES (1000000000000000000,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `allot_tickets` VALUES (1000000000000000001,6339170757281305869,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `allot_tickets` VALUES (1000000000000000002,6339170757281305869,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `allot_tickets` VALUES (1000000000000000003,6339170757281305869,NULL,NULL,NULL,NULL,NULL);
/*!40000 ALTER TABLE `allot_tickets` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `id_generator`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `id_generator` (
  `biz_tag` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `max_id` bigint(20) NOT NULL,
  `step` int(11) NOT NULL DEFAULT 1000,
  `updated_at` datetime NOT NULL DEFAULT current_timestamp() ON UPDATE current_timestamp(),
  `max_step` bigint(20) NOT NULL DEFAULT 0,
  `id_limit` bigint(20) NOT NULL DEFAULT 0,
  `max_rate` bigint(20) NOT NULL DEFAULT 0,
  `advanced_past` bigint(20) NOT NULL DEFAULT 0,
  `revision` bigint(20) NOT NULL DEFAULT 0,
  `server_identity` varchar(128) NOT NULL DEFAULT '',
  `ceiling_id` bigint(20) NOT NULL DEFAULT 0,
  `ceiling_ms` bigint(20) NOT NULL DEFAULT 0,
  `ceiling_rate` bigint(20) NOT NULL DEFAULT 0,
  `jumped_to` bigint(20) NOT NULL DEFAULT 0,
  `jumped_ms` bigint(20) NOT NULL DEFAULT 0,
  `usage_ms` bigint(20) NOT NULL DEFAULT 0,
  `usage_rate` double NOT NULL DEFAULT 0,
  `usage_seconds` double NOT NULL DEFAULT 0,
  `usage_reservations` double NOT NULL DEFAULT 0,
  `usage_reserved` double NOT NULL DEFAULT 0,
  `usage_issued` double NOT NULL DEFAULT 0,
  `usage_starts` double NOT NULL DEFAULT 0,
  `usage_closes` double NOT NULL DEFAULT 0,
  `tag_key` varchar(191) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin GENERATED ALWAYS AS (lcase(`biz_tag`)) STORED,
  PRIMARY KEY (`biz_tag`),
  UNIQUE KEY `id_generator_tag_key` (`tag_key`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `id_generator` WRITE;
/*!40000 ALTER TABLE `id_generator` DISABLE KEYS */;
INSERT INTO `id_generator` VALUES ('adopted',10001,1000,'2027-01-02 17:05:04',0,6999999999999999999,0,0,2,'1:12133/1798909504',1011000,1798909504785,100,0,0,1798909504787,0.277777623456833,0.0019999999736342033,0.9999999768518522,0.999976851852125,1,0.9999999768518522,1,'adopted');
INSERT INTO `id_generator` VALUES ('advanced',3000000000000000003,1000,'2027-01-02 17:05:04',0,0,0,3000000000000000000,3,'1:12133/1798909504',3000000000001001000,1798909504754,100,0,0,1798909504756,0.277777623456833,0.0019999999736342033,0.9999999768518522,2.999976851852125,3,0.9999999768518522,1,'advanced');
INSERT INTO `id_generator` VALUES ('allot:ticket',1000000000000001000,1000,'2027-01-02 17:05:04',0,0,0,1000000000000000000,3,'1:12133/1798909504',1000000000001001000,1798909504834,100,0,0,1798909504834,0.5555305566805218,0.3239993924960771,1.9999962500070314,1999.9962500070314,0,0,0,'allot:ticket');
INSERT INTO `id_generator` VALUES ('cached',5000000000000001000,1000,'2027-01-02 17:05:04',0,0,0,0,1,'1:12133/1798909504',5000000000001001000,1798909504817,100,0,0,1798909504817,0.2777777777777778,0,1,1000,0,0,0,'cached');
INSERT INTO `id_generator` VALUES ('high',4000000000000000003,500,'2027-01-02 17:05:04',5000,0,0,0,2,'1:12133/1798909504',4000000000001000500,1798909504722,100,0,0,1798909504723,0.13888885030864734,0.0009999999964094286,0.999999988425926,2.9999942129629744,3,0.999999988425926,1,'high');
INSERT INTO `id_generator` VALUES ('imported',6000000000001000003,2000,'2027-01-02 17:05:04',0,0,0,0,2,'1:12133/1798909504',6000000000002002000,1798909504769,100,0,0,1798909504771,0.555555246913666,0.0019999999736342033,0.9999999768518522,2.99995370370425,3,0.9999999768518522,1,'imported');
INSERT INTO `id_generator` VALUES ('narrow',1000000003,10,'2027-01-02 17:05:04',10,2147483647,1,0,2,'1:12133/1798909504',1000000600,1798909504428,1,0,0,1798909504740,0.002777777006172947,0.0009999999964094286,0.999999988425926,2.9999998842592603,3,0.999999988425926,1,'narrow');
INSERT INTO `id_generator` VALUES ('plain',3,1000,'2027-01-02 17:05:04',0,0,0,0,2,'1:12133/1798909504',1001000,1798909504706,100,0,0,1798909504708,0.277777623456833,0.0019999999736342033,0.9999999768518522,2.999976851852125,3,0.9999999768518522,1,'plain');
INSERT INTO `id_generator` VALUES ('strict',2000000000000000003,1000,'2027-01-02 17:05:04',0,0,0,0,1,'1:12133/1798909504',2000000000001000003,1798909504800,100,0,0,1798909504800,0.0008333333333333334,0,1,3,3,0,0,'strict');
/*!40000 ALTER TABLE `id_generator` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `leaf_alloc`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `leaf_alloc` (
  `biz_tag` varchar(128) NOT NULL,
  `max_id` bigint(20) DEFAULT NULL,
  `step` int(11) DEFAULT NULL,
  PRIMARY KEY (`biz_tag`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `leaf_alloc` WRITE;
/*!40000 ALTER TABLE `leaf_alloc` DISABLE KEYS */;
INSERT INTO `leaf_alloc` VALUES ('imported',6000000000000000001,2000);
/*!40000 ALTER TABLE `leaf_alloc` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `orders`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `orders` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=7000000000000000000 DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `orders` WRITE;
/*!40000 ALTER TABLE `orders` DISABLE KEYS */;
/*!40000 ALTER TABLE `orders` ENABLE KEYS */;
UNLOCK TABLES;
/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;

/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;
/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
/*!40014 SET UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS */;
/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */;
/*!40101 SET CHARACTER_SET_RESULTS=@OLD_CHARACTER_SET_RESULTS */;
/*!40101 SET COLLATION_CONNECTION=@OLD_COLLATION_CONNECTION */;
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;

