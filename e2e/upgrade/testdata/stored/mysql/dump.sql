
/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET @OLD_CHARACTER_SET_RESULTS=@@CHARACTER_SET_RESULTS */;
/*!40101 SET @OLD_COLLATION_CONNECTION=@@COLLATION_CONNECTION */;
/*!50503 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
/*!40103 SET TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
DROP TABLE IF EXISTS `allot_adoptions`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_adoptions` (
  `table_schema` varchar(64) COLLATE utf8mb4_bin NOT NULL,
  `table_name` varchar(64) COLLATE utf8mb4_bin NOT NULL,
  `column_name` varchar(64) COLLATE utf8mb4_bin NOT NULL,
  `biz_tag` varchar(64) COLLATE utf8mb4_bin NOT NULL,
  `stage` varchar(16) COLLATE utf8mb4_bin NOT NULL,
  `fence` bigint NOT NULL,
  `native_id` bigint NOT NULL,
  `own_limit` bigint NOT NULL,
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
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_imports` (
  `system_name` varchar(16) COLLATE utf8mb4_bin NOT NULL,
  `biz_tag` varchar(64) COLLATE utf8mb4_bin NOT NULL,
  `sources` text COLLATE utf8mb4_bin NOT NULL,
  `source_table` varchar(300) COLLATE utf8mb4_bin NOT NULL,
  `source_name` varchar(255) COLLATE utf8mb4_bin NOT NULL,
  `source_id` bigint NOT NULL,
  `fence` bigint NOT NULL,
  `imported_ms` bigint NOT NULL,
  PRIMARY KEY (`system_name`,`biz_tag`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_imports` WRITE;
/*!40000 ALTER TABLE `allot_imports` DISABLE KEYS */;
INSERT INTO `allot_imports` VALUES ('leaf','imported','','leaf_alloc','imported',6000000000000000000,6000000000001000000,1798909503811);
/*!40000 ALTER TABLE `allot_imports` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_leases`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_leases` (
  `worker` int NOT NULL,
  `token` varchar(32) COLLATE utf8mb4_unicode_ci NOT NULL,
  `holder` varchar(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `from_ms` bigint NOT NULL,
  `until_ms` bigint NOT NULL,
  PRIMARY KEY (`worker`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_leases` WRITE;
/*!40000 ALTER TABLE `allot_leases` DISABLE KEYS */;
INSERT INTO `allot_leases` VALUES (0,'K543TM7CJRRDC7ZWXF5QUMZZ4C','vm:28414',1,1798910103895);
INSERT INTO `allot_leases` VALUES (1,'','vm:28498',1,1798909504189);
/*!40000 ALTER TABLE `allot_leases` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_schema_version`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_schema_version` (
  `version_id` bigint NOT NULL,
  PRIMARY KEY (`version_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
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
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_serials` (
  `tag_key` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `tag` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `pattern` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `digits` int NOT NULL,
  `zone_name` varchar(64) COLLATE utf8mb4_unicode_ci NOT NULL,
  `reset_each` varchar(8) COLLATE utf8mb4_unicode_ci NOT NULL,
  `last_date` int NOT NULL,
  `last_number` bigint NOT NULL,
  `since_ms` bigint NOT NULL,
  `revision` bigint NOT NULL,
  PRIMARY KEY (`tag_key`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_serials` WRITE;
/*!40000 ALTER TABLE `allot_serials` DISABLE KEYS */;
INSERT INTO `allot_serials` VALUES ('daily','daily','ORD-{date}-{n}',6,'Asia/Shanghai','day',20270103,1211,0,3);
INSERT INTO `allot_serials` VALUES ('yearly','yearly','INV-{yyyy}-{n}',8,'UTC','year',20270102,4,0,2);
/*!40000 ALTER TABLE `allot_serials` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_server`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_server` (
  `id` int NOT NULL,
  `server_identity` varchar(191) COLLATE utf8mb4_unicode_ci NOT NULL,
  `since_ms` bigint NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_server` WRITE;
/*!40000 ALTER TABLE `allot_server` DISABLE KEYS */;
INSERT INTO `allot_server` VALUES (1,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',0);
/*!40000 ALTER TABLE `allot_server` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_snowflake`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_snowflake` (
  `id` int NOT NULL,
  `layout` varchar(191) COLLATE utf8mb4_unicode_ci NOT NULL,
  `since_ms` bigint NOT NULL,
  `fence_ms` bigint NOT NULL,
  `spare_fence_ms` bigint NOT NULL,
  `revision` bigint NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_snowflake` WRITE;
/*!40000 ALTER TABLE `allot_snowflake` DISABLE KEYS */;
INSERT INTO `allot_snowflake` VALUES (1,'time=41,worker=5,sequence=7,clock=0,tick=1ms,epoch=2024-01-01T00:00:00Z',0,0,0,2);
/*!40000 ALTER TABLE `allot_snowflake` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `allot_tickets`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `allot_tickets` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `trip` bigint DEFAULT NULL,
  `origin` varchar(191) COLLATE utf8mb4_unicode_ci DEFAULT NULL,
  `range_after` bigint DEFAULT NULL,
  `range_last` bigint DEFAULT NULL,
  `range_size` bigint DEFAULT NULL,
  `range_ms` bigint DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=1000000000000000004 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `allot_tickets` WRITE;
/*!40000 ALTER TABLE `allot_tickets` DISABLE KEYS */;
INSERT INTO `allot_tickets` VALUES (-1,NULL,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503/1798909503',1000000000000000000,1000000000000001000,1000,1798909504131);
INSERT INTO `allot_tickets` VALUES (1000000000000000000,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `allot_tickets` VALUES (1000000000000000001,4562821856605913001,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `allot_tickets` VALUES (1000000000000000002,4562821856605913001,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `allot_tickets` VALUES (1000000000000000003,4562821856605913001,NULL,NULL,NULL,NULL,NULL);
/*!40000 ALTER TABLE `allot_tickets` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `id_generator`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `id_generator` (
  `biz_tag` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `max_id` bigint NOT NULL,
  `step` int NOT NULL DEFAULT '1000',
  `updated_at` datetime NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  `max_step` bigint NOT NULL DEFAULT '0',
  `id_limit` bigint NOT NULL DEFAULT '0',
  `max_rate` bigint NOT NULL DEFAULT '0',
  `advanced_past` bigint NOT NULL DEFAULT '0',
  `revision` bigint NOT NULL DEFAULT '0',
  `server_identity` varchar(128) COLLATE utf8mb4_unicode_ci NOT NULL DEFAULT '',
  `ceiling_id` bigint NOT NULL DEFAULT '0',
  `ceiling_ms` bigint NOT NULL DEFAULT '0',
  `ceiling_rate` bigint NOT NULL DEFAULT '0',
  `jumped_to` bigint NOT NULL DEFAULT '0',
  `jumped_ms` bigint NOT NULL DEFAULT '0',
  `usage_ms` bigint NOT NULL DEFAULT '0',
  `usage_rate` double NOT NULL DEFAULT '0',
  `usage_seconds` double NOT NULL DEFAULT '0',
  `usage_reservations` double NOT NULL DEFAULT '0',
  `usage_reserved` double NOT NULL DEFAULT '0',
  `usage_issued` double NOT NULL DEFAULT '0',
  `usage_starts` double NOT NULL DEFAULT '0',
  `usage_closes` double NOT NULL DEFAULT '0',
  `tag_key` varchar(191) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin GENERATED ALWAYS AS (lower(`biz_tag`)) STORED,
  PRIMARY KEY (`biz_tag`),
  UNIQUE KEY `id_generator_tag_key` (`tag_key`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `id_generator` WRITE;
/*!40000 ALTER TABLE `id_generator` DISABLE KEYS */;
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('adopted',10001,1000,'2027-01-02 17:05:04',0,6999999999999999999,0,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',1011000,1798909504071,100,0,0,1798909504073,0.277777623456833,0.0019999999736342033,0.9999999768518522,0.999976851852125,1,0.9999999768518522,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('advanced',3000000000000000003,1000,'2027-01-02 17:05:04',0,0,0,3000000000000000000,3,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',3000000000001001000,1798909504032,100,0,0,1798909504035,0.2777775462963928,0.002999999950858978,0.9999999652777783,2.9999652777783012,3,0.9999999652777783,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('allot:ticket',1000000000000001000,1000,'2027-01-02 17:05:04',0,0,0,1000000000000000000,3,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',1000000000001001000,1798909504131,100,0,0,1798909504131,0.5555240758579574,0.4079990366644637,1.9999952777889276,1999.9952777889275,0,0,0);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('cached',5000000000000001000,1000,'2027-01-02 17:05:04',0,0,0,0,1,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',5000000000001001000,1798909504109,100,0,0,1798909504109,0.2777777777777778,0,1,1000,0,0,0);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('high',4000000000000000003,500,'2027-01-02 17:05:03',5000,0,0,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',4000000000001000500,1798909503995,100,0,0,1798909503998,0.1388887731481964,0.002999999950858978,0.9999999652777783,2.9999826388891506,3,0.9999999652777783,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('imported',6000000000001000003,2000,'2027-01-02 17:05:04',0,0,0,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',6000000000002002000,1798909504051,100,0,0,1798909504053,0.555555246913666,0.0019999999736342033,0.9999999768518522,2.99995370370425,3,0.9999999768518522,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('narrow',1000000003,10,'2027-01-02 17:05:04',10,2147483647,1,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',1000000600,1798909503624,1,0,0,1798909504016,0.00277777623456833,0.0019999999736342033,0.9999999768518522,2.9999997685185207,3,0.9999999768518522,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('plain',3,1000,'2027-01-02 17:05:03',0,0,0,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',1001000,1798909503976,100,0,0,1798909503978,0.277777623456833,0.0019999999736342033,0.9999999768518522,2.999976851852125,3,0.9999999768518522,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('strict',2000000000000000003,1000,'2027-01-02 17:05:04',0,0,0,0,1,'5e717bcb-06c4-11f2-8693-02fc00000001/1798909503',2000000000001000003,1798909504090,100,0,0,1798909504090,0.0008333333333333334,0,1,3,3,0,0);
/*!40000 ALTER TABLE `id_generator` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `leaf_alloc`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `leaf_alloc` (
  `biz_tag` varchar(128) COLLATE utf8mb4_unicode_ci NOT NULL,
  `max_id` bigint DEFAULT NULL,
  `step` int DEFAULT NULL,
  PRIMARY KEY (`biz_tag`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

LOCK TABLES `leaf_alloc` WRITE;
/*!40000 ALTER TABLE `leaf_alloc` DISABLE KEYS */;
INSERT INTO `leaf_alloc` VALUES ('imported',6000000000000000001,2000);
/*!40000 ALTER TABLE `leaf_alloc` ENABLE KEYS */;
UNLOCK TABLES;
DROP TABLE IF EXISTS `orders`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `orders` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=7000000000000000000 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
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

