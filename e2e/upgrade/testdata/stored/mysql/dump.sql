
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
INSERT INTO `allot_adoptions` VALUES ('','orders','id','adopted','begun',5000000,0,0);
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
INSERT INTO `allot_imports` VALUES ('leaf','imported','','leaf_alloc','imported',6000000000000000000,6000000000001000000,1798907287005);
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
INSERT INTO `allot_leases` VALUES (0,'LH5XTOUMCJAXLWXHRI2NKAZHAK','vm:31239',1,1798907887528);
INSERT INTO `allot_leases` VALUES (1,'','vm:31342',1,1798907289542);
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
INSERT INTO `allot_server` VALUES (1,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',0);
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
INSERT INTO `allot_tickets` VALUES (-1,NULL,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283/1798907284',1000000000000000000,1000000000000001000,1000,1798907289000);
INSERT INTO `allot_tickets` VALUES (1000000000000000000,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `allot_tickets` VALUES (1000000000000000001,8351334167261049382,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `allot_tickets` VALUES (1000000000000000002,8351334167261049382,NULL,NULL,NULL,NULL,NULL);
INSERT INTO `allot_tickets` VALUES (1000000000000000003,8351334167261049382,NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('adopted',10001,1000,'2027-01-02 16:28:08',0,4999999,0,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',1011000,1798907288553,100,0,0,1798907288600,0.27777415125824106,0.04699998721733323,0.9999994560186665,0.9994560186664785,1,0.9999994560186665,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('advanced',3000000000000000003,1000,'2027-01-02 16:28:08',0,0,0,3000000000000000000,3,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',3000000000001001000,1798907288265,100,0,0,1798907288312,0.27777415125824106,0.04699998721733323,0.9999994560186665,2.9994560186664785,3,0.9999994560186665,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('allot:ticket',1000000000000001000,1000,'2027-01-02 16:28:09',0,0,0,1000000000000000000,3,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',1000000000001001000,1798907288996,100,0,0,1798907288996,0.5553573238525438,2.5699617775796213,1.9999702550720189,1999.9702550720187,0,0,0);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('cached',5000000000000001000,1000,'2027-01-02 16:28:08',0,0,0,0,1,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',5000000000001001000,1798907288844,100,0,0,1798907288844,0.2777777777777778,0,1,1000,0,0,0);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('high',4000000000000000003,500,'2027-01-02 16:28:07',5000,0,0,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',4000000000001000500,1798907287861,100,0,0,1798907287894,0.138887615746576,0.03299999369446027,0.9999996180556285,2.9998090278142513,3,0.9999996180556285,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('imported',6000000000001000003,2000,'2027-01-02 16:28:08',0,0,0,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',6000000000002002000,1798907288414,100,0,0,1798907288452,0.5555496913889746,0.037999991642934106,0.9999995601852819,2.999120370563787,3,0.9999995601852819,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('narrow',1000000003,10,'2027-01-02 16:28:08',10,2147483647,1,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',1000000600,1798907284966,1,0,0,1798907288012,0.002777767746931692,0.01299999902286686,0.9999998495370483,2.999998495370484,3,0.9999998495370483,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('plain',3,1000,'2027-01-02 16:28:07',0,0,0,0,2,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',1001000,1798907287710,100,0,0,1798907287738,0.27777561729235256,0.02799999545821663,0.9999996759259785,2.999675925978522,3,0.9999996759259785,1);
INSERT INTO `id_generator` (`biz_tag`, `max_id`, `step`, `updated_at`, `max_step`, `id_limit`, `max_rate`, `advanced_past`, `revision`, `server_identity`, `ceiling_id`, `ceiling_ms`, `ceiling_rate`, `jumped_to`, `jumped_ms`, `usage_ms`, `usage_rate`, `usage_seconds`, `usage_reservations`, `usage_reserved`, `usage_issued`, `usage_starts`, `usage_closes`) VALUES ('strict',2000000000000000003,1000,'2027-01-02 16:28:08',0,0,0,0,1,'5e717bcb-06c4-11f2-8693-02fc00000001/1798907283',2000000000001000003,1798907288724,100,0,0,1798907288724,0.0008333333333333334,0,1,3,3,0,0);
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
) ENGINE=InnoDB AUTO_INCREMENT=5000000 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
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

